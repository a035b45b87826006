package session

import (
	"encoding/binary"

	"pooler/internal/proto"
	"pooler/internal/session/connstate"
	"pooler/internal/sql/sqlscan"
)

func (s *Session) takeQuery(f proto.Frame, plan *Plan) bool {
	b := s.backend
	if !f.Whole() {
		return s.takeStreamedQuery(f, plan)
	}
	body := f.Body()
	if len(body) == 0 || body[len(body)-1] != 0 {
		return s.takeMalformed(invalidFormat(), plan)
	}
	text := body[:len(body)-1]
	e := s.statements.Scan(text)
	if s.provideLink(f.Size, e, plan) != ready {
		return false
	}
	if err := s.statements.CheckLimit(false, e); err != nil {
		sender{b, plan}.refuse(f.Kind, err)
		return true
	}
	if p := s.provideQueryAliases(e, plan); p != ready {
		return p == answered
	}
	if p := s.provideState(f.Kind, e, plan); p != ready {
		return p == answered
	}
	if b.suspect(e, nil) {
		b.state.KeepStatement(text)
	}
	b.mayBeInBlock = b.mayBeInBlock && !endsBlock(text)
	var r *reply
	injected, after := b.state.Inject(text, e)
	if injected == "" {
		r = s.forward(f, plan)
	} else {
		plan.ToServer.Message(proto.Query, injected, nul)
		r = b.expectForClient(proto.Query)
	}
	b.setPending(r, b.statements.DropUnnamed())
	b.carry(s.normalize(text, &b.normalizer))
	if e.Any() {
		s.follow(r, e, after, plan)
	}
	b.endSeries()
	return true
}

// takeStreamedQuery passes on a Query that is too large to hold, and scans it on the way.
func (s *Session) takeStreamedQuery(f proto.Frame, plan *Plan) bool {
	b := s.backend
	if s.sendAhead(f.Size, plan) != ready || !s.drained(plan) {
		return false
	}
	if s.state.Tracks() {
		// By the time that the scan finds a lastval, it is too late.
		if p := s.discardSequences(f.Kind, sqlscan.ReadsSequence, plan); p != ready {
			return p == answered
		}
	}
	b.setPending(s.forward(f, plan), b.statements.DropUnnamed())
	b.carry(s.normalize(f.Body(), &b.normalizer))
	s.scanner = new(sqlscan.Scanner)
	s.scanner.Reset(s.statements.ScanOptions())
	s.scanner.Feed(f.Body())
	return true
}

func (s *Session) scanStreamed(part []byte, plan *Plan) {
	if s.request.remaining > 0 {
		s.scanner.Feed(part)
		return
	}
	s.scanner.Feed(part[:len(part)-1])
	e := s.scanner.Finish().Effects()
	s.scanner = nil
	// The server cannot have answered yet, unless it has failed.
	if b := s.backend; b != nil && !b.replies.empty() {
		b.suspect(e, nil)
		s.follow(b.replies.newest(), e, nil, plan)
		b.endSeries()
	}
}

const oidSize = 4

func (s *Session) takeFunctionCall(f proto.Frame, plan *Plan) bool {
	b := s.backend
	var e sqlscan.Effects
	var arguments []byte
	if len(f.Body()) >= oidSize {
		e, arguments = connstate.FunctionEffects(binary.BigEndian.Uint32(f.Body())), f.Body()[oidSize:]
	}
	if s.provideLink(f.Size, e, plan) != ready {
		return false
	}
	if p := s.provideState(f.Kind, e, plan); p != ready {
		return p == answered
	}
	b.suspect(e, arguments)
	s.forward(f, plan)
	b.endSeries()
	return true
}
