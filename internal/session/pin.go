package session

import (
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// providePin finds room among the pool's pins for a request that is likely to need one. It does so before the request
// runs, because afterwards the transaction may have committed, and can no longer be refused.
func (s *Session) providePin(e sqlscan.Effects, plan *Plan) progress {
	b := s.backend
	failsAnyway := b.status == proto.Failed && b.replies.empty() || s.block.failed
	if !e.Any() || !s.state.Tracks() || failsAnyway || !b.state.NeedsPin(e) {
		return ready
	}
	if b.state.ReservePin() {
		s.awaitsPin = false
		return ready
	}
	if s.drained(plan) {
		s.awaitsPin = true
		b.StopLingering()
		s.stall()
	}
	return stalled
}

// pinEffectsOfParse returns what providePin is to go by for a Parse. If its Bind follows at once, the wait is here, while
// the backend can still be given back.
func (s *Session) pinEffectsOfParse(named bool, e sqlscan.Effects, following []byte) sqlscan.Effects {
	switch {
	case named && !s.statements.Renames():
		return sqlscan.Effects{Flags: sqlscan.Pins}
	case e.Any() && bindsBeforeSync(following):
		return e
	}
	return sqlscan.Effects{}
}

func bindsBeforeSync(data []byte) bool {
	for {
		f, ok := proto.Next(data)
		if !ok || f.Kind == proto.Bind {
			return ok
		}
		if f.Kind != proto.Describe || !f.Whole() {
			return false
		}
		data = data[f.Size:]
	}
}

// AwaitsPin reports whether the next request has found no room among the pins. It asks again each time that it is offered
// on a backend.
func (s *Session) AwaitsPin() bool { return s.awaitsPin && !s.left }

// AwaitsPinOnBackend reports whether the session keeps its backend for that wait, as it must inside a transaction.
func (s *Session) AwaitsPinOnBackend() bool {
	return s.AwaitsPin() && s.backend != nil && s.backend.phase == serving && s.backend.replies.empty()
}
