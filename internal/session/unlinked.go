package session

import "pooler/internal/proto"

// takeUnlinked answers what needs no backend, and otherwise asks for one.
func (s *Session) takeUnlinked(f proto.Frame, plan *Plan) bool {
	switch f.Kind {
	case proto.Flush:
		return true
	case proto.Sync:
		s.skipping = false
		plan.ToClient.Ready(proto.Idle)
		return true
	case proto.Close:
		if kind, name, ok := cutTarget(f.Body()); ok && kind == proto.Statement && s.mapsNames {
			delete(s.names, string(proto.CutName(name)))
			if len(name) == 0 {
				s.unnamed, s.last = nil, nil
			}
			plan.ToClient.Message(proto.CloseComplete)
			return true
		}
	}
	s.wantsBackend = true
	return s.stall()
}

// Improvise is for a session that needs a backend when none is free. It acknowledges a lone Parse and Sync of a
// statement that has parsed cleanly before, which is then really parsed at its first use, and returns the bytes
// consumed. A program that blocks on a Parse while its other connections hold every backend would otherwise hang.
func (s *Session) Improvise(data []byte, plan *Plan) int {
	parse, ok := proto.Next(data)
	if !ok || parse.Kind != proto.Parse || !parse.Whole() || !s.mapsNames || s.keyData != nil || len(s.names) >= maxStatements {
		return 0
	}
	if sync, ok := proto.Next(data[parse.Size:]); !ok || sync.Kind != proto.Sync {
		return 0
	}
	name, text, body, ok := cutParse(parse.Body())
	if !ok || len(name) == 0 || s.named(name) != nil || !s.options.Shared.hasParsed(string(body), s.parsing.context) {
		return 0
	}
	st := s.newStatement(name, body, s.scan(text))
	s.setName(st.name, st)
	s.wantsBackend = false
	plan.Counts.ClientParses++
	plan.ToClient.Message(proto.ParseComplete)
	return parse.Size
}
