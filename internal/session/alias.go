package session

import (
	"pooler/internal/prepared"
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// alias is a statement on the server under a client's own name. SQL that names a statement needs one, and then
// really runs, so the server keeps the last word on its errors.
type alias struct {
	owner *statement // nil if it is nobody's, or may not exist
	// placeholder is set when only the name matters, and the text is empty.
	placeholder bool
	shape       prepared.Shape
}

// provision is the outcome of making aliases.
type provision uint8

const (
	provided provision = iota
	underWay
	changed // a statement's result is no longer the one that it was prepared with
)

// closeForeignAliases hides other clients' names. A Close cannot fail, so the client's request may follow at once.
func (s *Session) closeForeignAliases(plan *Plan) {
	b := s.backend
	if len(b.aliases) == 0 {
		return
	}
	for name, a := range b.aliases {
		if a.owner == nil || a.owner != s.names[name] {
			b.closeStatement(name, plan)
			delete(b.aliases, name)
		}
	}
	if b.unsynced {
		b.send(plan, proto.Sync)
	}
}

func (b *Backend) setAlias(st *statement) *alias {
	if b.aliases == nil {
		b.aliases = map[string]*alias{}
	}
	a := &alias{owner: st}
	b.aliases[st.name] = a
	return a
}

func (b *Backend) disownAlias(name string) {
	if a := b.aliases[name]; a != nil {
		a.owner = nil
	}
}

// provideName makes sure that the server has some statement of st's name.
func (s *Session) provideName(st *statement, plan *Plan) provision {
	b := s.backend
	if a := b.aliases[st.name]; a != nil && a.owner == st {
		return provided
	}
	b.closeStatement(st.name, plan)
	b.setAlias(st).placeholder = true
	// An empty text parses even in a failed transaction.
	r := b.send(plan, proto.Parse, st.name, nul, nul, noItems)
	r.step, r.statement = aliasStep, st
	b.changesNames()
	return underWay
}

// provideAlias makes sure that the server has st under its name.
func (s *Session) provideAlias(st *statement, plan *Plan) provision {
	b := s.backend
	if a := b.aliases[st.name]; a != nil && a.owner == st && !a.placeholder {
		if a.shape.Known() && !a.shape.SameResult(st.shape) {
			a.owner = nil
			return changed
		}
		return provided
	}
	if st.fromSQL && st.source == "" {
		return provided // it cannot move, and the server will say that it is missing
	}
	b.closeStatement(st.name, plan)
	if st.fromSQL {
		s.borrowContext(st, plan)
		b.execute(st.source, plan)
	} else {
		s.parseAgain(st.name, st, proto.Parse, plan)
	}
	s.restoreContext(st, plan)
	r := b.learn(st.name, st, &b.setAlias(st).shape, plan)
	r.step = aliasStep
	b.changesNames()
	plan.Counts.ServerParses++
	return underWay
}

// provideAliases makes those that a text's statements will look for.
func (s *Session) provideAliases(ops []sqlscan.Op, plan *Plan) provision {
	outcome := provided
	var settled map[string]bool // names whose meaning the text itself decides from here on
	for _, op := range ops {
		st := s.names[op.Name]
		switch {
		case op.Kind == sqlscan.OpDeallocateAll && !op.Nested:
			return outcome
		case st == nil || settled[op.Name]:
		case op.Kind == sqlscan.OpExecute:
			outcome = max(outcome, s.provideAlias(st, plan))
		case op.Kind == sqlscan.OpPrepare, op.Kind == sqlscan.OpDeallocate:
			outcome = max(outcome, s.provideName(st, plan))
			if settled == nil {
				settled = map[string]bool{}
			}
			settled[op.Name] = !op.Nested
		}
	}
	return outcome
}

func (s *Session) needsAliases(e effects) bool {
	return e.detail != nil && len(e.detail.Ops) > 0 && s.mapsNames && len(s.names) > 0
}

// provideFor makes the aliases for an extended-protocol request. If that is not ready, it has stalled or is refused.
func (s *Session) provideFor(request byte, e effects, plan *Plan) (ready, refused bool) {
	if !s.needsAliases(e) {
		return true, false
	}
	if !s.namesKnown() {
		return false, false
	}
	return s.conclude(request, s.provideAliases(e.detail.Ops, plan), plan)
}

func (s *Session) conclude(request byte, outcome provision, plan *Plan) (ready, refused bool) {
	switch outcome {
	case underWay:
		return false, s.await(plan)
	case changed:
		s.refuse(request, resultChanged(), plan)
		return false, true
	}
	return true, false
}
