package session

import (
	"slices"

	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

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
		b.hidden = true
		if !confirmed && probed == b.applied {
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
			delete(b.aliases, name)
			if a.owner != nil && a.owner == s.names[name] {
				delete(s.names, name)
			}
		}
	}
}
