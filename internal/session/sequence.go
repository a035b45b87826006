package session

import (
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// A backend remembers the values behind lastval and currval, and nothing can set them. So another client's are
// discarded, and a client that is likely to ask keeps its backend for a moment.

const (
	discardSequences = "DISCARD SEQUENCES"
	usesSequences    = sqlscan.ReadsSequence | sqlscan.AdvancesSequence | sqlscan.Begins
)

// claimSequences discards other clients' values ahead of a request that may read them, or add the client's own.
func (s *Session) claimSequences(request byte, flags sqlscan.Flags, plan *Plan) (ready, refused bool) {
	b, reads := s.backend, flags&sqlscan.ReadsSequence != 0
	if reads && !s.namesKnown() {
		return false, false
	}
	simple := request == proto.Query || request == proto.FunctionCall
	switch {
	case !b.foreignSequences, !reads && !s.options.Shared.expectsReaders():
		return true, false
	case s.betweenTransactions():
		b.query(discardSequences, plan)
	case request == proto.Parse, !reads && flags&(sqlscan.Runs|sqlscan.Begins) != 0:
		// These act differently after another statement of the same transaction.
		return true, false
	case !simple || b.unsynced:
		b.execute(discardSequences, plan).step = sequenceStep
		b.changesNames()
	case !s.drained(plan):
		return false, false
	case b.status != proto.Failed:
		b.query(discardSequences, plan)
	case reads:
		s.refuse(proto.Query, proto.Errorf(inFailedTransaction,
			"current transaction is aborted, commands ignored until end of transaction block"), plan)
		return false, true
	default:
		return true, false
	}
	b.foreignSequences = false
	return true, false
}

// followSequences decides whether the backend is to wait for the client after this transaction.
func (s *Session) followSequences(flags sqlscan.Flags) {
	b := s.backend
	switch {
	case flags&sqlscan.ReadsSequence != 0:
		s.options.Shared.noteReader()
		b.advanced = false
	case flags&(sqlscan.AdvancesSequence|sqlscan.Returning) == sqlscan.AdvancesSequence:
		b.advanced = true
	}
}

func (s *Session) considerLingering() {
	b := s.backend
	b.lingering = b.advanced && !b.foreignSequences && s.options.Shared.spendLinger()
	b.advanced = false
}

// Lingering reports whether the session is keeping its backend in case the client asks for lastval next.
func (s *Session) Lingering() bool { return s.backend != nil && s.backend.lingering }

// StopLingering ends that wait.
func (s *Session) StopLingering() {
	if s.backend != nil {
		s.backend.lingering = false
	}
}
