package session

import (
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

func (s *Session) takeQuery(f proto.Frame, plan *Plan) bool {
	b := s.backend
	if !f.Whole() {
		return s.streamQuery(f, plan)
	}
	body := f.Body()
	if len(body) == 0 || body[len(body)-1] != 0 {
		return s.invalidFormat(plan)
	}
	text := body[:len(body)-1]
	e := s.scan(text)
	if s.refusesStatement(f.Kind, false, e, plan) {
		return true
	}
	if s.needsAliases(e) {
		if ready, refused := s.provideForQuery(e, plan); !ready {
			return refused
		}
	}
	if ready, refused := s.prepareFor(f.Kind, e, plan); !ready {
		return refused
	}
	if s.suspect(e, arguments{}) {
		b.suspect.blame(text)
	}
	var r *reply
	spliced, hidden := s.spliceSequels(text, e)
	if spliced == "" {
		r = s.forward(f, plan)
	} else {
		r = b.send(plan, proto.Query, spliced, nul)
		r.own = false
	}
	s.dropsUnnamed(r)
	if e.notable() {
		s.follow(r, e)
		if hidden != nil {
			r.script.hidden = hidden
		}
	}
	b.endBatch()
	return true
}

// provideForQuery runs a prelude that makes a Query's aliases. A failure in it becomes the Query's error.
func (s *Session) provideForQuery(e effects, plan *Plan) (ready, refused bool) {
	b := s.backend
	if !s.drained(plan) {
		return false, false
	}
	b.prelude = false
	if err := b.takeFailure(); err != nil {
		s.refuse(proto.Query, err, plan)
		return false, true
	}
	inBatch := b.unsynced
	outcome := s.provideAliases(e.detail.Ops, plan)
	if !b.replies.empty() {
		// Without a Sync, the Query would find itself in the middle of a pipeline's transaction.
		b.prelude = outcome != changed
		if b.prelude && !inBatch {
			b.send(plan, proto.Sync)
		}
	}
	return s.conclude(proto.Query, outcome, plan)
}

// streamQuery passes on a Query that is too large to hold, and scans it on the way.
func (s *Session) streamQuery(f proto.Frame, plan *Plan) bool {
	if !s.drained(plan) {
		return false
	}
	if s.tracks {
		// By the time that the scan finds a lastval, it is too late.
		if ready, refused := s.claimSequences(f.Kind, sqlscan.ReadsSequence, plan); !ready {
			return refused
		}
	}
	s.dropsUnnamed(s.forward(f, plan))
	s.scanner = new(sqlscan.Scanner)
	s.scanner.Reset(s.parsing.scan)
	s.scanner.Feed(f.Body())
	return true
}

func (s *Session) scanStreamed(part []byte) {
	if s.request.remaining > 0 {
		s.scanner.Feed(part)
		return
	}
	s.scanner.Feed(part[:len(part)-1])
	e := effectsOf(s.scanner.Finish())
	s.scanner = nil
	// The server cannot have answered yet, unless it has failed.
	if b := s.backend; b != nil && !b.replies.empty() {
		s.suspect(e, arguments{})
		s.follow(b.replies.at(b.replies.len()-1), e)
		b.endBatch()
	}
}
