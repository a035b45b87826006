package connstate

import (
	"bytes"

	"pooler/internal/sql/sqlscan"
)

// DiscardSequences makes a backend forget the values behind lastval and currval.
const DiscardSequences = "DISCARD SEQUENCES"

// DiscardSequencesAlone is the same as a transaction of its own.
const DiscardSequencesAlone = readCommitted + DiscardSequences

// Sequences is what is known of a backend's values for lastval and currval. Nothing can set those. So another client's
// are discarded, and a backend lingers with a client that is likely to ask for its own.
type Sequences struct {
	shared *Shared
	// foreign is set if lastval may give another client's value.
	foreign bool
	// advanced is set if the present transaction may have taken a value that it has not read.
	advanced bool
	// lingersFor counts the transactions that the backend may yet linger before. It is 0 unless it lingers.
	lingersFor uint8
}

// NeedsDiscard reports whether DiscardSequences should precede a request that reads the values, or else may add one.
// That also drops a sequence's cached values, so a pool stops paying for it once it has shown that nobody reads.
func (s *Sequences) NeedsDiscard(reads bool) bool {
	const trial = 1000
	sh := s.shared
	return s.foreign && (reads || sh.hasReaders.Load() || sh.trialDiscards.Load() < trial && sh.trialDiscards.Add(1) <= trial)
}

// Discarded records that DiscardSequences has been sent or, with false, that the server has skipped it.
func (s *Sequences) Discarded(done bool) { s.foreign = !done }

// Follow notes a request that is being sent. Each read allows a few more waits, so a pool that seldom reads seldom waits.
func (s *Sequences) Follow(flags sqlscan.Flags) {
	const perRead, most = 4, 64
	switch {
	case flags&sqlscan.ReadsSequence != 0:
		s.advanced, s.lingersFor = false, 0
		s.shared.hasReaders.Store(true)
		if s.shared.lingers.Load() < most {
			s.shared.lingers.Add(perRead)
		}
	case flags&(sqlscan.AdvancesSequence|sqlscan.Returning) == sqlscan.AdvancesSequence:
		s.advanced = true
	}
}

// Completed takes the tag of a client's command. Drivers send some of their own between an INSERT and its lastval.
func (s *Sequences) Completed(tag []byte) {
	if s.lingersFor == 0 {
		return
	}
	switch string(bytes.TrimSuffix(tag, []byte(nul))) {
	case "DEALLOCATE", "DEALLOCATE ALL", "PREPARE", "CLOSE CURSOR", "SET", "RESET", "SHOW", "BEGIN", "COMMIT", "SAVEPOINT", "RELEASE":
	default:
		s.lingersFor = 0
	}
}

// EndTransaction decides whether the backend lingers. A new pool's first few do, so that its first reader is served too.
func (s *Sequences) EndTransaction() {
	const trial, transactions = 8, 8
	switch {
	case s.advanced && !s.foreign && s.shared.lingers.Load() > -trial && s.shared.lingers.Add(-1) >= -trial:
		s.lingersFor = transactions
	case s.lingersFor > 0:
		s.lingersFor--
	}
	s.advanced = false
}

// Lingering reports whether the backend stays with its client, in case that asks for lastval next.
func (s *Sequences) Lingering() bool { return s.lingersFor > 0 }

// StopLingering ends that wait.
func (s *Sequences) StopLingering() { s.lingersFor = 0 }
