package session

import (
	"pooler/internal/prepared"
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

func (s *Session) takeParse(f proto.Frame, following []byte, plan *Plan) bool {
	b := s.backend
	name, text, definition, ok := proto.CutParse(f.Body())
	if !ok {
		return s.takeMalformed(invalidFormat(), plan)
	}
	e := s.statements.Scan(text)
	if s.provideLink(f.Size, s.pinEffectsOfParse(len(name) > 0, e, following), plan) != ready {
		return false
	}
	if err := s.statements.CheckLimit(len(name) > 0, e); err != nil {
		sender{b, plan}.refuse(f.Kind, err)
		return true
	}
	if len(name) == 0 {
		if p := s.provideState(f.Kind, e, plan); p != ready {
			return p == answered
		}
	}
	if p := s.provideAliases(f.Kind, e, plan); p != ready {
		return p == answered
	}
	first := b.replies.len()
	switch previous := s.statements.Lookup(name); {
	case len(name) == 0:
		b.setPending(s.forward(f, plan), b.statements.ParseUnnamed(definition, e))
	case !s.namesKnown():
		return false
	case !s.statements.Renames():
		if b.suspect(sqlscan.Effects{Flags: sqlscan.Prepares}, nil) {
			b.state.KeepStatement(text)
		}
		b.setPending(s.forward(f, plan), b.statements.ParseAsNamed(name, definition, e))
	case previous != nil:
		// The server decides between the duplicate and any other fault, and words the error.
		b.statements.ProvideName(previous, sender{b, plan})
		s.forward(f, plan)
		plan.Duplicate = previous.Name()
		plan.Counts.ClientParses++
	default:
		b.statements.Parse(name, definition, e, sender{b, plan})
		plan.Counts.ClientParses++
	}
	statement := s.normalize(text, &b.normalizer)
	b.replies.at(first).statement = statement
	if st, _ := b.statements.Unnamed(); len(name) == 0 {
		st.Normalized = statement
	}
	return true
}

func (s *Session) takeBind(f proto.Frame, plan *Plan) bool {
	b := s.backend
	portal, name, tail, ok := proto.CutBind(f.Body())
	if !ok {
		return s.takeMalformed(invalidFormat(), plan)
	}
	st, internalName, p := s.provideStatement(f, name, plan)
	if p != ready {
		return p == answered
	}
	var e sqlscan.Effects
	if st != nil {
		e = s.statements.Effects(st)
		if b.suspect(e, tail) {
			b.state.KeepStatement(proto.ReadOnlyBytes(st.Text()))
		}
	}
	b.setPortal(portal, e)
	b.runs.bind(portal, s.normalized(st, &b.normalizer))
	if len(portal) == 0 {
		b.portalEndsBlock = st != nil && b.mayBeInBlock && b.state.MayProbe() && endsBlock(proto.ReadOnlyBytes(st.Text()))
	}
	if internalName == "" {
		s.forward(f, plan)
		return true
	}
	s.pass(plan.ToServer.BindAs(f, internalName), plan)
	b.expectForClient(proto.Bind).pending = prepared.Uses(st, false)
	plan.Counts.Binds++
	return true
}

func (b *Backend) setPortal(portal []byte, e sqlscan.Effects) {
	portal = proto.CutName(portal)
	switch {
	case len(portal) == 0:
		b.unnamedPortal = e
	case !e.Any():
		delete(b.portals, string(portal))
	case b.portals == nil:
		b.portals = map[string]sqlscan.Effects{string(portal): e}
	default:
		b.portals[string(portal)] = e
	}
}

func (s *Session) takeDescribe(f proto.Frame, plan *Plan) bool {
	kind, name, ok := proto.CutTarget(f.Body())
	if !ok {
		return s.takeMalformed(invalidFormat(), plan)
	}
	if kind != proto.Statement {
		s.forward(f, plan)
		return true
	}
	switch st, internalName, p := s.provideStatement(f, name, plan); {
	case p != ready:
		return p == answered
	case internalName != "":
		plan.ToServer.Message(proto.Describe, string(proto.Statement), internalName, nul)
		s.backend.expectForClient(proto.Describe)
	case len(name) == 0:
		s.forward(f, plan).pending = prepared.Describes(st)
	default:
		s.forward(f, plan)
	}
	return true
}

func (s *Session) takeExecute(f proto.Frame, plan *Plan) bool {
	b := s.backend
	portal, _, ok := proto.CutString(f.Body())
	if !ok {
		return s.takeMalformed(invalidFormat(), plan)
	}
	e := b.unnamedPortal
	if len(portal) > 0 {
		e = b.portals[string(proto.CutName(portal))]
	}
	// A BEGIN may have been bound before a COMMIT has run.
	b.mayBeInBlock = b.mayBeInBlock && (len(portal) > 0 || !b.portalEndsBlock) || e.Flags&sqlscan.Begins != 0
	r := s.forward(f, plan)
	b.carry(b.runs.ofPortal(portal))
	if e.Any() {
		s.follow(r, e, nil, plan)
	}
	for _, op := range e.Ops() {
		for _, sql := range b.state.InjectedAfter(op) {
			sender{b, plan}.Execute(sql)
		}
	}
	return true
}

func (s *Session) takeClose(f proto.Frame, plan *Plan) bool {
	b := s.backend
	switch kind, name, ok := proto.CutTarget(f.Body()); {
	case !ok:
		return s.takeMalformed(invalidFormat(), plan)
	case kind != proto.Statement:
		s.forward(f, plan)
	case len(name) == 0:
		b.setPending(s.forward(f, plan), b.statements.DropUnnamed())
	case !s.namesKnown():
		return false
	default:
		b.checkName(string(name))
		b.setPending(s.forward(f, plan), b.statements.Close(name))
	}
	return true
}

// checkName keeps other clients from a backend on which this one may have changed a statement that they share.
func (b *Backend) checkName(name string) {
	if b.statements.IsInternal(name) {
		b.MarkCloseNeeded("a client used the name of a shared statement")
	}
}
