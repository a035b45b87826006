package session

import (
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// prepareFor sets the backend up for a request that looks at the connection's state. If that is not ready, the
// request has stalled or is refused.
func (s *Session) prepareFor(request byte, e effects, plan *Plan) (ready, refused bool) {
	if !s.tracks || !e.notable() {
		return true, false
	}
	b, flags := s.backend, s.reach(e)
	if flags&sqlscan.ListsStatements != 0 && s.mapsNames && !s.showStatements(request, plan) {
		return false, false
	}
	if s.Listens() && !b.channelsHere && needsChannels(e, flags) {
		// The replies to earlier requests may say that no transaction is open.
		if !b.unsynced && !s.drained(plan) {
			return false, false
		}
		if s.betweenTransactions() {
			s.bringChannels(plan)
		}
	}
	if flags&usesSequences == 0 {
		return true, false
	}
	ready, refused = s.claimSequences(request, flags, plan)
	if ready && request != proto.Parse {
		s.followSequences(flags)
	}
	return ready, refused
}

// showStatements makes pg_prepared_statements list the client's statements, and no others.
func (s *Session) showStatements(request byte, plan *Plan) (ready bool) {
	b := s.backend
	if !s.namesKnown() {
		return false
	}
	if !b.shown && s.betweenTransactions() && len(s.names) <= s.options.MaxPrepared {
		// Only here can a statement that no longer parses fail without harm.
		b.shown = true
		for _, st := range s.names {
			s.provideAlias(st, plan)
			if b.unsynced {
				b.send(plan, proto.Sync)
			}
		}
		if !b.replies.empty() {
			s.phase = describing
			return s.stall()
		}
	}
	if request == proto.Parse {
		return true
	}
	inBatch := b.unsynced
	b.cache.Trim(0)
	b.closeEvicted(plan)
	for _, st := range s.names {
		s.provideName(st, plan)
	}
	if request == proto.Query && b.unsynced && !inBatch {
		b.send(plan, proto.Sync)
	}
	return true
}
