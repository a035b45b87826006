package session

import "pooler/internal/proto"

// progress says how far a client's request has come.
type progress uint8

const (
	// ready means that the request can be sent.
	ready progress = iota
	// stalled means that it must be offered again later.
	stalled
	// answered means that something else has been sent in its place.
	answered
)

// stall returns false, for a request that is not consumed.
func (s *Session) stall() bool {
	s.stalled = true
	return false
}

// drained reports whether every reply has arrived. If not, the present request stalls until they have.
func (s *Session) drained(plan *Plan) bool {
	b := s.backend
	if b.replies.empty() {
		b.barrier, b.copyExpected = false, false
		return true
	}
	if b.replies.pushed == b.ahead.until {
		// Only after a Sync does the server report the parameters that have changed.
		sender{b, plan}.send(proto.Sync)
	} else if b.unflushed {
		plan.ToServer.Message(proto.Flush)
		b.unflushed = false
	}
	return s.stall()
}

// awaitInjected stalls the present request until our own messages ahead of it are answered.
func (s *Session) awaitInjected(plan *Plan) progress {
	s.backend.injecting, s.backend.barrier = true, true
	s.drained(plan)
	return stalled
}

// namesKnown reports whether earlier series' changes to the names have been confirmed or undone. If not, the present
// request stalls.
func (s *Session) namesKnown() bool {
	return s.backend.replies.popped >= s.backend.namesBeforeSeries || s.stall()
}
