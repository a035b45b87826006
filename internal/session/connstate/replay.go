package connstate

import (
	"pooler/internal/proto"
	"pooler/internal/sql/settings"
)

const (
	role                 = "role"
	sessionAuthorization = "session_authorization"
)

func isRole(name string) bool { return name == role || name == sessionAuthorization }

// replaySQL gives the backend the client's settings, all or none.
func (b *Backend) replaySQL() string {
	var a settings.Assignments
	var prefix string
	want, have := b.client.settings.Map(), b.applied.Map()
	if _, ok := have["default_transaction_isolation"]; ok || b.wipe {
		prefix = readCommitted
	}
	// Whoever logged in may set the most, so the roles are dropped first and taken last.
	if _, ok := have[sessionAuthorization]; ok || b.wipe {
		a.Reset(sessionAuthorization)
		a.Reset(role)
	} else if _, ok := have[role]; ok {
		a.Reset(role)
	}
	if b.wipe {
		prefix += "RESET ALL;"
		have = nil
	}
	if b.wipeSequences {
		prefix += DiscardSequences + ";"
	}
	if b.rolesFirst {
		setRoles(&a, want)
	}
	for name := range have {
		if _, ok := want[name]; !ok && !isRole(name) {
			a.Reset(name)
		}
	}
	for name, value := range b.client.settings.All() {
		if old, ok := have[name]; ok && old == value && !b.maybeReset || isRole(name) {
			continue
		}
		if name == "datestyle" {
			a.Reset(name) // A value may give only one of its two halves.
		}
		a.Set(name, value)
	}
	if !b.rolesFirst {
		setRoles(&a, want)
	}
	return prefix + a.SQL()
}

func setRoles(a *settings.Assignments, values map[string]string) {
	for _, name := range [...]string{sessionAuthorization, role} {
		if value, ok := values[name]; ok {
			a.Set(name, value)
		}
	}
}

// Replayed follows the success of the Replay step.
func (b *Backend) Replayed() {
	if b.wipeSequences {
		b.Sequences.Discarded(true)
	}
	b.hasUnknown = b.hasUnknown && !b.wipe || b.rolesFirst
	b.applied, b.accounted = b.client.settings, b.reported
	b.maybeReset, b.wipe, b.wipeSequences, b.rolesFirst = false, false, false, false
}

// RetryReplay reports whether a replay that has failed is worth another try, in another order. The client's role may
// have allowed a setting that whoever logged in can neither set nor reset.
func (b *Backend) RetryReplay(err *proto.Error) bool {
	if err.Code != proto.InsufficientPrivilege || b.rolesFirst {
		return false
	}
	b.rolesFirst, b.wipe = true, true
	return true
}
