package session

import (
	"maps"
	"slices"

	"pooler/internal/proto"
	"pooler/internal/settings"
	"pooler/internal/sqlscan"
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
	if b.rows = nil; err != nil {
		// A cancel or the client's statement_timeout can hit it. If it cannot run, the state stays where it is.
		if b.failures++; b.failures == maxFailures && !s.tracks {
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

// adoptSettings makes what the server has told follow the client.
func (s *Session) adoptSettings(rows []probeRow) {
	b := s.backend
	u, values := &b.suspect, b.applied.Map()
	var custom []string
	confirmed := false
	for _, row := range rows {
		_, wasSet := values[row.name]
		switch {
		case !s.tracks && !slices.Contains(u.names, row.name): // it may be any client's
		case row.kind == rowValue && !row.null && !isIdentity(row.name):
			// A name that was ever set on a backend reads as empty there, which says nothing about this client.
			if row.value != "" || wasSet || slices.Contains(u.names, row.name) {
				values[row.name] = row.value
			}
			confirmed = confirmed || row.value != "" && slices.Contains(u.candidates, row.name)
			if isCustom(row.name) {
				custom = append(custom, row.name)
			}
		case row.kind == rowValue && isCustom(row.name):
			custom = append(custom, row.name)
		case row.kind == rowSet:
			values[row.name] = row.value
		case row.kind == rowDefault:
			delete(values, row.name)
		}
	}
	if b.question.identity && (s.tracks || slices.Contains(u.names, sessionAuthorization)) {
		b.adoptIdentity(rows, values, s.defaultsInForce())
	}
	probed := settings.Of(values)
	if u.unknownRan {
		// With no sign of what was set, only this backend has it.
		if b.hidden = true; !confirmed && probed == b.applied {
			b.holds |= holdsSetting
		}
	}
	b.applied, s.settings = probed, probed.Over(s.defaults)
	if b.question.harvests {
		s.options.Shared.learnCustomNames(custom, valueOf(rows, rowRoutines, ""))
	}
}

// defaultsInForce leaves out the roles that DISCARD ALL has taken away, whose absence is not the client's choice.
func (s *Session) defaultsInForce() settings.Values {
	b, defaults := s.backend, s.defaults
	for _, name := range [...]string{sessionAuthorization, role} {
		if _, applied := b.applied.Lookup(name); !applied && !slices.Contains(b.suspect.names, name) {
			defaults = defaults.Without(name)
		}
	}
	return defaults
}

// adoptIdentity keeps the roles out of values while they are the ones that a backend has anyway.
func (b *Backend) adoptIdentity(rows []probeRow, values map[string]string, defaults settings.Values) {
	user, current := valueOf(rows, rowValue, sessionAuthorization), valueOf(rows, rowValue, role)
	_, userIsDefault := defaults.Lookup(sessionAuthorization)
	_, roleIsDefault := defaults.Lookup(role)
	delete(values, sessionAuthorization)
	delete(values, role)
	otherUser := user != b.initial.Get(sessionAuthorization)
	if otherUser || userIsDefault {
		values[sessionAuthorization] = user
	}
	if current != valueOf(rows, rowDefaultRole, "") || roleIsDefault || otherUser && current != "none" {
		values[role] = current
	}
}

// adoptStatements follows PREPARE and DEALLOCATE commands that ran inside a block or a function.
func (s *Session) adoptStatements(rows []probeRow) {
	b := s.backend
	present, candidates := map[string]bool{}, map[string][]sqlscan.Op{}
	for _, op := range b.suspect.statements {
		candidates[op.Name] = append(candidates[op.Name], op)
	}
	for _, row := range rows {
		if row.kind != rowStatement {
			continue
		}
		present[row.name] = true
		op, sources := sqlscan.Op{Name: row.name}, len(candidates[row.name])
		if sources > 0 {
			op = candidates[row.name][sources-1]
		}
		if sources > 1 {
			op.Text = "" // any of them may have run
		}
		// The server has the text of a PREPARE that a block has put in the place of an older one.
		if s.names[row.name] == nil || sources > 0 && (op.Text == "" || row.value == op.Text) {
			s.prepared(&op)
		}
	}
	for name, a := range b.aliases {
		if !present[name] {
			if delete(b.aliases, name); a.owner != nil && a.owner == s.names[name] {
				delete(s.names, name)
			}
		}
	}
}
