package connstate

import (
	"strings"

	"pooler/internal/proto"
	"pooler/internal/sql/settings"
)

// Report takes the body of a ParameterStatus. The client hears of it from Announce, if it is still news by then.
func (b *Backend) Report(body []byte) {
	name, rest, _ := proto.CutString(body)
	value, _, _ := proto.CutString(rest)
	b.reported = b.reported.With(string(name), string(value))
}

// Reported returns the parameters as the server has last reported them.
func (b *Backend) Reported() settings.Values { return b.reported }

// ReportedChanges names the settings that the server's reports show to have changed. A function can do that unseen.
func (b *Backend) ReportedChanges() (names []string, roleChanged bool) {
	if b.reported == b.accounted {
		return nil, false
	}
	for reportedName := range b.reported.Changes(b.accounted) {
		if name := strings.ToLower(reportedName); name == "is_superuser" {
			names, roleChanged = append(names, role), true
		} else if canBeSet(name) {
			names = append(names, name)
		}
	}
	return names, roleChanged
}

// AdoptReported takes the reported changes as the client's, without asking the server.
func (b *Backend) AdoptReported() {
	if b.reported == b.accounted {
		return
	}
	c := b.client
	for reportedName, value := range b.reported.Changes(b.accounted) {
		name := strings.ToLower(reportedName)
		_, hasDefault := c.defaults.Lookup(name)
		switch {
		case !canBeSet(name):
		case value == b.initial.Get(reportedName) && !hasDefault:
			c.settings, b.applied = c.settings.Without(name), b.applied.Without(name)
		default:
			c.settings, b.applied = c.settings.With(name, value), b.applied.With(name, value)
		}
	}
	b.accounted = b.reported
}

// canBeSet tells the reported settings from the reported facts, such as server_version.
func canBeSet(name string) bool {
	switch name {
	case "application_name", "client_encoding", "datestyle", "default_transaction_read_only", "intervalstyle",
		"scram_iterations", "search_path", sessionAuthorization, "standard_conforming_strings", "timezone":
		return true
	}
	// An extension's settings can be reported too.
	return isCustom(name)
}

func isCustom(name string) bool { return strings.Contains(name, ".") }
