package session

import (
	"slices"

	"pooler/internal/config"
	"pooler/internal/prepared"
	"pooler/internal/sql/sqlscan"
)

// script follows a Query or an Execute whose statements must be matched with their command tags.
type script struct {
	ops       []sqlscan.Op // not yet confirmed
	completed int          // the client's statements
	hidden    []int        // for each statement of ours, the client's that it follows
	hiding    bool         // one of ours is running
	unknown   bool         // it may set something under a name that is not known
}

// follow prepares for what a Query or Execute that has just been sent may do.
func (s *Session) follow(r *reply, e effects) {
	b := s.backend
	if e.flags&sqlscan.Copy != 0 {
		b.copyExpected = true
	}
	if e.flags&sqlscan.AltersParsing != 0 {
		b.parsingUnsure, b.barrierAtSync = true, true
	}
	if e.flags&sqlscan.Begins != 0 && s.options.Mode == config.StatementMode {
		b.barrierAtSync = true
	}
	if e.flags&sqlscan.Overflow != 0 && s.mapsNames {
		b.Distrust("a query had too many statements to follow")
	}
	if s.tracks && e.flags&(sqlscan.Prepares|sqlscan.Runs) == sqlscan.Prepares|sqlscan.Runs {
		b.suspect.asksForNames, b.barrier = true, true
	}
	if ops, unknown := e.ops(), b.suspect.flags&sqlscan.SetsUnknown != 0; len(ops) > 0 || unknown {
		r.script = &script{ops: ops, unknown: unknown}
		for _, op := range ops {
			s.followOp(op)
		}
	}
}

func (s *Session) followOp(op sqlscan.Op) {
	b := s.backend
	switch op.Kind {
	case sqlscan.OpPrepare, sqlscan.OpDeallocate, sqlscan.OpDeallocateAll, sqlscan.OpDiscardAll:
		b.barrier = true
		b.guardCache(op.Name)
		switch {
		case !op.Nested || !s.mapsNames:
		case !s.tracks || op.Kind == sqlscan.OpDeallocateAll:
			b.Distrust("a DO block may have changed its statements")
		case op.Kind == sqlscan.OpPrepare:
			b.suspect.statements = append(b.suspect.statements, op)
		}
	}
}

// completed takes the command tag of a statement that has succeeded.
func (s *Session) completed(r *reply, tag []byte) {
	b := s.backend
	switch string(tag) {
	case "DISCARD ALL\x00":
		b.discardedAll()
		if !r.own {
			s.discardedAll()
		}
		fallthrough
	case "DEALLOCATE ALL\x00":
		b.cache.Clear()
		b.aliases, b.undescribed = nil, nil
		if !r.own {
			s.names = nil
		}
	case "LOAD\x00":
		if s.tracks {
			b.holds |= holdsLibrary
		}
	case "DEALLOCATE\x00":
		if op := r.script.confirm(sqlscan.OpDeallocate); op != nil {
			delete(s.names, op.Name)
			delete(b.aliases, op.Name)
		}
	case "PREPARE\x00":
		if op := r.script.confirm(sqlscan.OpPrepare); op != nil {
			s.prepared(op)
		}
	}
	if sc := r.script; sc != nil {
		sc.advance()
	}
}

// confirm returns the next top-level op of the kind, which has now run.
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

func (sc *script) advance() {
	if !sc.hiding {
		sc.completed++
	}
	sc.hiding = len(sc.hidden) > 0 && sc.hidden[0] == sc.completed-1
	if sc.hiding {
		sc.hidden = sc.hidden[1:]
	}
}

// prepared records a statement that SQL has made.
func (s *Session) prepared(op *sqlscan.Op) {
	st := &statement{name: op.Name, id: prepared.Statement{Context: s.parseContext()}, fromSQL: true, source: op.Text}
	if op.Body != nil {
		st.effects = effectsOf(*op.Body)
	}
	s.setName(st.name, st)
	if s.mapsNames {
		b := s.backend
		b.setAlias(st)
		b.undescribed = append(b.undescribed, st)
	}
}
