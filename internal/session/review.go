package session

import (
	"maps"
	"slices"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// review is what remains to be done about a suspect transaction that has ended.
type review struct {
	probeDue, pinsDue, subscribeDue bool

	question question
	failures uint8 // of the probe
	rows     []probeRow
}

// needsReview reports whether the transaction that has just ended may have changed the connection's state.
func (s *Session) needsReview() bool {
	b := s.backend
	return s.tracks && (b.suspect.any() || b.holds != 0 || s.options.CheckAlways ||
		s.listener != nil && b.suspect.flags&sqlscan.Notifies != 0)
}

// beginReview settles after a transaction, beginning with what must be asked of the server.
func (s *Session) beginReview(plan *Plan) {
	if b := s.backend; s.tracks || !s.linkedForLife() {
		if b.reported != b.settled {
			s.suspectReported()
			if b.pattern != 0 {
				s.options.Shared.bar(b.pattern)
			}
		}
		s.planReview()
	}
	s.settle(plan)
}

func (s *Session) planReview() {
	b := s.backend
	u, always := &b.suspect, s.tracks && s.options.CheckAlways
	q := question{
		values:     slices.Concat(u.names, u.candidates),
		listed:     always || u.flags&(sqlscan.SetsListed|sqlscan.SetsUnknown) != 0,
		holds:      b.holds & askable,
		channels:   always || u.flags&sqlscan.Listens != 0,
		statements: s.mapsNames && (always || u.asksForNames),
	}
	for _, name := range u.names {
		// Only pg_settings tells a value that was set from a default, which this user may have no right to set.
		_, wasSet := b.applied.Lookup(name)
		q.identity = q.identity || isIdentity(name)
		q.listed = q.listed || !isIdentity(name) &&
			(u.failed || u.flags&sqlscan.Runs != 0 || !isCustom(name) && (!wasSet || u.resets))
	}
	if q.listed {
		q.identity, q.values = true, slices.AppendSeq(q.values, maps.Keys(b.applied.Map()))
	}
	for _, kind := range [...]struct {
		hold  hold
		flags sqlscan.Flags
	}{{holdsLock, sqlscan.Locks}, {holdsCursor, sqlscan.HoldsCursor}, {holdsTemporary, sqlscan.Temporary | sqlscan.Creates}} {
		if always || u.flags&kind.flags != 0 {
			q.holds |= kind.hold
		}
	}
	if always {
		var names []string
		names, q.routines = s.options.Shared.customNames()
		q.values, q.harvests = append(q.values, names...), true
	}
	b.review = review{
		probeDue: !q.empty(), pinsDue: s.tracks, question: q,
		subscribeDue: s.listener != nil && u.flags&sqlscan.Notifies != 0,
	}
	if !b.probeDue {
		s.endSuspicion()
	}
}

// probed takes the outcome of the probe.
func (s *Session) probed(err *proto.Error) {
	const maxFailures = 3
	b := s.backend
	rows := b.rows
	b.rows = nil
	if err != nil {
		// A cancel or the client's statement_timeout can hit it. If it cannot run, the state stays where it is.
		b.failures++
		if b.failures == maxFailures && !s.tracks {
			b.probeDue = false
			b.Distrust("its settings could not be read")
		} else if b.failures == maxFailures {
			b.probeDue, b.holds = false, b.holds|holdsUnreadable
		}
		return
	}
	b.probeDue = false
	b.holds &^= askable | holdsUnreadable
	for _, row := range rows {
		b.holds |= row.hold()
	}
	s.adoptSettings(rows)
	if b.question.channels {
		s.adoptChannels(rows)
	}
	if b.question.statements {
		s.adoptStatements(rows)
	}
	s.endSuspicion()
}

func (s *Session) endSuspicion() {
	b := s.backend
	if b.pinnedIn == nil {
		b.cause = b.suspect.cause
	}
	b.suspect = suspicion{}
}
