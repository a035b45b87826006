package session

import (
	"slices"

	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// script follows a Query or an Execute whose statements must be matched with their command tags.
type script struct {
	// ops has the commands that no tag has confirmed yet.
	ops []sqlscan.Op
	// completed counts the client's statements that have succeeded.
	completed int
	// injectedAfter has, for each statement of ours, the index of the client's statement that it follows.
	injectedAfter []int
	// inInjected is set while one of ours is running.
	inInjected bool
	// heldTag is the CommandComplete of the client's statement that ours follow.
	heldTag []byte
	// computesName is set if the text may set something under a name that is not known.
	computesName bool
}

// follow prepares for what a Query or Execute that has just been sent may do.
func (s *Session) follow(r *reply, e sqlscan.Effects, injectedAfter []int, plan *Plan) {
	b := s.backend
	b.followParsing(e.Flags)
	if e.Flags&sqlscan.Copy != 0 {
		b.copyExpected = true
	}
	if e.Flags&sqlscan.Begins != 0 && s.options.Mode == config.StatementMode {
		b.barrierAtSync = true
	}
	if e.Flags&sqlscan.Overflow != 0 && s.statements.Renames() {
		b.MarkCloseNeeded("a query had too many statements to follow")
	}
	if b.state.SuspectNested(e) {
		b.barrier = true
	}
	if computesName := b.state.Suspected()&sqlscan.SetsUnknown != 0; computesName || len(e.Ops()) > 0 {
		r.script = &script{ops: e.Ops(), injectedAfter: injectedAfter, computesName: computesName}
	}
	for _, op := range e.Ops() {
		switch op.Kind {
		case sqlscan.OpNeedsDatabase:
			plan.NeedsDatabases = append(plan.NeedsDatabases, op.Name)
		case sqlscan.OpPrepare, sqlscan.OpDeallocate, sqlscan.OpDeallocateAll, sqlscan.OpDiscardAll:
			b.barrier = true
			b.checkName(op.Name)
			if op.Nested && s.statements.Renames() && (!s.state.Tracks() || op.Kind == sqlscan.OpDeallocateAll) {
				b.MarkCloseNeeded("a DO block may have changed its statements")
			}
		}
	}
}

// completed takes the command tag of a statement that has succeeded.
func (b *Backend) completed(r *reply, tag []byte) {
	if r.script != nil && r.script.computesName {
		b.state.ComputedNameRan()
	}
	if !r.own {
		b.state.Sequences.Completed(tag)
	}
	switch string(tag) {
	case "DISCARD ALL\x00":
		b.state.DiscardedAll(!r.own)
		b.statements.DeallocatedAll(!r.own)
	case "DEALLOCATE ALL\x00":
		b.statements.DeallocatedAll(!r.own)
	case "LOAD\x00":
		b.state.Loaded()
	case "DEALLOCATE\x00":
		if op := r.script.confirm(sqlscan.OpDeallocate); op != nil {
			b.statements.Deallocated(op.Name)
		}
	case "PREPARE\x00":
		if op := r.script.confirm(sqlscan.OpPrepare); op != nil {
			b.statements.Prepared(op)
		}
	}
	if r.script != nil {
		r.script.advance()
	}
}

// confirm returns the next top-level command of the kind, which has now run.
func (sc *script) confirm(kind sqlscan.OpKind) *sqlscan.Op {
	if sc == nil {
		return nil
	}
	i := slices.IndexFunc(sc.ops, func(op sqlscan.Op) bool { return op.Kind == kind && !op.Nested })
	if i < 0 {
		return nil
	}
	op := &sc.ops[i]
	sc.ops = sc.ops[i+1:]
	return op
}

// holdTag reports whether it has taken a CommandComplete. A statement's tag waits for those of ours that complete it,
// because the last of a Query commits, and PostgreSQL sends no tag if that fails.
func (sc *script) holdTag(message []byte, toClient *proto.Output) bool {
	switch {
	case sc == nil:
		return false
	case !sc.inInjected && len(sc.injectedAfter) > 0 && sc.injectedAfter[0] == sc.completed:
		sc.heldTag = slices.Clone(message)
		return true
	case sc.inInjected && (len(sc.injectedAfter) == 0 || sc.injectedAfter[0] != sc.completed-1):
		toClient.Copy(sc.heldTag)
	}
	return sc.inInjected
}

func (sc *script) advance() {
	if !sc.inInjected {
		sc.completed++
	}
	sc.inInjected = len(sc.injectedAfter) > 0 && sc.injectedAfter[0] == sc.completed-1
	if sc.inInjected {
		sc.injectedAfter = sc.injectedAfter[1:]
	}
}
