package session

import (
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// lookup is where a client's statement is on the backend.
type lookup struct {
	statement *statement // nil if the client has none of that name
	rename    string     // the internal name, or empty to keep the client's
	ready     bool
	consumed  bool // when not ready: the request has been answered in another way
}

// find makes the named statement available to a Bind or Describe.
func (s *Session) find(request byte, name []byte, plan *Plan) lookup {
	if len(name) == 0 {
		return s.findUnnamed(request, plan)
	}
	if !s.namesKnown() {
		return lookup{}
	}
	st := s.named(name)
	if st != nil && request == proto.Bind {
		if ready, refused := s.prepareFor(request, st.effects, plan); !ready {
			return lookup{consumed: refused}
		}
	}
	if st == nil || !s.mapsNames {
		s.backend.guardCache(string(name))
		return lookup{statement: st, ready: true}
	}
	if ready, refused := s.provideFor(request, st.effects, plan); !ready {
		return lookup{consumed: refused}
	}
	if st.fromSQL || s.tracks && st.effects.flags&sqlscan.ListsStatements != 0 {
		ready, refused := s.conclude(request, s.provideAlias(st, plan), plan)
		return lookup{statement: st, ready: ready, consumed: refused}
	}
	return s.findEntry(request, st, plan)
}

func (s *Session) takeBind(f proto.Frame, plan *Plan) bool {
	portal, name, tail, ok := cutBind(f.Body())
	if !ok {
		return s.invalidFormat(plan)
	}
	found := s.find(f.Kind, name, plan)
	if !found.ready {
		return found.consumed
	}
	var e effects
	b := s.backend
	if st := found.statement; st != nil {
		e = st.effects
		if s.suspect(e, arguments{bound: tail}) {
			b.suspect.blame([]byte(st.text()))
		}
	}
	b.setPortal(portal, e)
	if found.rename == "" {
		s.forward(f, plan)
		return true
	}
	out := &plan.ToServer
	out.Header(proto.Bind, f.Size-proto.HeaderSize-len(name)+len(found.rename))
	out.Copy(f.Body()[:len(portal)+1])
	out.Text(found.rename)
	out.Text(nul)
	s.pass(tail, plan)
	b.expect(proto.Bind).statement = found.statement
	plan.Counts.Binds++
	return true
}

func (s *Session) takeDescribe(f proto.Frame, plan *Plan) bool {
	kind, name, ok := cutTarget(f.Body())
	if !ok {
		return s.invalidFormat(plan)
	}
	if kind != proto.Statement {
		s.forward(f, plan)
		return true
	}
	found := s.find(f.Kind, name, plan)
	switch {
	case !found.ready:
		return found.consumed
	case found.rename != "":
		s.backend.describeStatement(found.rename, plan).own = false
	case len(name) == 0 && found.statement != nil && !found.statement.shape.Known():
		// Once the client knows the shape, it must not change.
		r := s.forward(f, plan)
		r.step, r.statement = learnStep, found.statement
	default:
		s.forward(f, plan)
	}
	return true
}

func (s *Session) takeExecute(f proto.Frame, plan *Plan) bool {
	portal, _, ok := proto.CutString(f.Body())
	if !ok {
		return s.invalidFormat(plan)
	}
	b := s.backend
	e := b.portal
	if len(portal) > 0 {
		e = b.portals[string(proto.CutName(portal))]
	}
	if r := s.forward(f, plan); e.notable() {
		s.follow(r, e)
		s.executeSequels(e, plan)
	}
	return true
}

func (b *Backend) setPortal(portal []byte, e effects) {
	switch {
	case len(portal) == 0:
		b.portal = e
	case !e.notable():
		delete(b.portals, string(proto.CutName(portal)))
	case b.portals == nil:
		b.portals = map[string]effects{string(proto.CutName(portal)): e}
	default:
		b.portals[string(proto.CutName(portal))] = e
	}
}
