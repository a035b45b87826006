package session

import (
	"strings"

	"pooler/internal/proto"
	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

// report takes a ParameterStatus. The client hears of it from announce, if it is still news by then.
func (b *Backend) report(body []byte) {
	name, rest, _ := proto.CutString(body)
	value, _, _ := proto.CutString(rest)
	b.reported = b.reported.With(string(name), string(value))
}

// announce tells the client of the parameters that differ from what it was last told.
func (s *Session) announce(reported settings.Values, plan *Plan) {
	if reported == s.told {
		return
	}
	for name, value := range reported.Changes(s.told) {
		plan.ToClient.Message(proto.ParameterStatus, name, nul, value, nul)
	}
	s.told = reported
	s.parsing.update(reported, s.settings)
}

// adoptReported notes the changes that the server has reported to a client that keeps it for life.
func (s *Session) adoptReported() {
	b := s.backend
	for reportedName, value := range b.reported.Changes(b.settled) {
		name := strings.ToLower(reportedName)
		_, hasDefault := s.defaults.Lookup(name)
		switch {
		case readOnly(name):
		case value == b.initial.Get(reportedName) && !hasDefault:
			s.settings, b.applied = s.settings.Without(name), b.applied.Without(name)
		default:
			s.settings, b.applied = s.settings.With(name, value), b.applied.With(name, value)
		}
	}
	b.settled = b.reported
}

func readOnly(name string) bool {
	switch name {
	case "application_name", "client_encoding", "datestyle", "default_transaction_read_only", "intervalstyle",
		"scram_iterations", "search_path", "session_authorization", "standard_conforming_strings", "timezone":
		return false
	}
	// An extension's settings can be reported too.
	return !strings.Contains(name, ".")
}

func (b *Backend) discardedAll() {
	b.applied, b.settled, b.uncertain = settings.Values{}, b.initial, false
	b.hidden, b.foreignSequences, b.holds = false, false, b.holds&holdsLibrary
}

// discardedAll follows the client's DISCARD ALL, which knows nothing of its startup parameters.
func (s *Session) discardedAll() {
	b := s.backend
	s.settings = s.defaults
	b.suspect = (suspicion{})
	if s.tracks {
		// The review unpins the backend, and finds that it listens to nothing.
		b.suspect.flags, b.channelsHere = sqlscan.Prepares, s.Listens()
		if b.channelsHere {
			b.suspect.flags |= sqlscan.Listens
		}
	}
}
