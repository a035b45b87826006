package session

import (
	"pooler/internal/proto"
	"pooler/internal/sql/classify"
)

// A probe can follow the request that ends its transaction in the same write, and then costs no round trip. It must
// never run inside the client's transaction. Its answer is used if the outcome calls for the very same questions.

// mayProbeAfter reports, before a request is sent, whether it ends a series and is all that the client has under way.
func (b *Backend) mayProbeAfter(f proto.Frame, following []byte) bool {
	endsSeries := f.Kind == proto.Query && !b.unsynced || f.Kind == proto.Sync && b.hasCommand
	return endsSeries && len(following) == 0 && f.Whole() && b.replies.popped >= b.lastReady
}

func (s *Session) probeEarly(plan *Plan) {
	b := s.backend
	if b.mayBeInBlock || b.copyExpected {
		return
	}
	if sql := b.state.EarlyProbe(); sql != "" {
		sender{b, plan}.query(sql).early = true
		b.barrier = true
	}
}

// endsBlock reports whether a text is a lone COMMIT or ROLLBACK.
func endsBlock(text []byte) bool {
	control := classify.ReadControl(text)
	return control.Tag != "" && !control.Begins()
}

// awaitsOnlyEarlyProbe reports whether the transaction has ended, and the early probe is all that is under way.
func (b *Backend) awaitsOnlyEarlyProbe() bool {
	return b.replies.len() == 1 && b.replies.at(0).early && b.status == proto.Idle
}
