package session

import "pooler/internal/proto"

// A client is cut when the pooler ends it in the middle of a request, for a timeout, a KILL or a shutdown. The request may
// still commit, and a client that has been told of an error would write again. So the error waits for the outcome.

// Cut holds err back, and sends no more requests. The caller must cancel what is running. It reports false if nothing
// can commit, so that the client can end at once.
func (s *Session) Cut(err *proto.Error, plan *Plan) bool {
	b := s.backend
	if b == nil || b.lost || !b.touched || b.phase != serving || b.copyIn {
		return false
	}
	// A message that has come only in part cannot run, but an earlier one can.
	if s.request.midMessage() && b.replies.len() <= 1 || !s.request.midMessage() && s.drained(plan) {
		return false
	}
	b.cut = err
	b.MarkCloseNeeded(err.Message) // A cancel request may come after the outcome.
	return true
}

// IsCut reports whether an error is being held back.
func (s *Session) IsCut() bool { return s.backend != nil && s.backend.cut != nil && !s.left }

// endsCut reports whether the server's error shows that nothing more can commit, and is only the cancel request's doing.
func (b *Backend) endsCut(err *proto.Error) bool {
	if b.cut == nil || err.Code != proto.QueryCanceled {
		return false
	}
	for i := range b.replies.len() - 1 {
		if b.replies.at(i).endsInReady() && !b.replies.at(i+1).early {
			return false
		}
	}
	return true
}

// followCut ends a cut client once it has had all of its replies.
func (s *Session) followCut(plan *Plan) {
	b := s.backend
	if plan.Fatal == nil && (b.replies.empty() || b.phase != serving || b.copyIn) && !s.MidResponse() {
		plan.Fatal = b.cut
	}
}
