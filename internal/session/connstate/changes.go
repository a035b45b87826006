package connstate

import (
	"slices"
	"strings"

	"pooler/internal/sql/settings"
)

// defaultsSet has a bit for each of spelledDefaults that the backend has been given, with the value that it has anyway.
// Such a setting need not be reset for a client that lacks it, nor set again for one that names it.
type defaultsSet uint8

// spelledDefaults are the reported settings that drivers name at login, often with the server's own default.
func spelledDefaults() [5]string {
	return [...]string{"client_encoding", "DateStyle", "IntervalStyle", "standard_conforming_strings", "TimeZone"}
}

// atDefault returns the setting's bit if it is one of those, and has the server's default now. Otherwise it returns 0.
func (b *Backend) atDefault(name string) (bit defaultsSet, value string) {
	for i, reported := range spelledDefaults() {
		if len(reported) != len(name) || !strings.EqualFold(reported, name) {
			continue
		}
		if value, ok := b.reported.Lookup(reported); ok && value == b.initial.Get(reported) {
			return 1 << i, settings.Canonical(reported, b.client.settings.Get(name), value)
		}
	}
	return 0, ""
}

// visitChanges calls visit for each change that gives the backend the client's settings, in the order in which they must
// be made. It allocates nothing. It returns the backend's defaultsSet after those changes.
func (b *Backend) visitChanges(visit func(name, value string, reset bool)) defaultsSet {
	want, have, set := b.client.settings, b.applied, b.defaultsSet
	_, hasUser := have.Lookup(sessionAuthorization)
	_, hasRole := have.Lookup(role)
	// Whoever logged in may set the most, so the roles are dropped first and taken last.
	if hasUser || b.wipe {
		visit(sessionAuthorization, "", true)
	}
	if hasUser || hasRole || b.wipe {
		visit(role, "", true)
	}
	if b.wipe {
		have = settings.Values{}
	}
	if b.wipe || !b.Known() {
		set = 0
	}
	if b.rolesFirst {
		visitRoles(want, visit)
	}
	have.Compare(want, func(name, value string, presence settings.Presence) {
		if isRole(name) || presence == settings.Same && !b.maybeReset {
			return
		}
		bit, spelled := b.atDefault(name)
		switch {
		case presence == settings.Dropped && bit != 0 && b.Known():
			set |= bit
			return
		case bit != 0 && (presence == settings.Changed && b.Known() || presence == settings.Added && set&bit != 0) && spelled == b.reportedAs(name):
			return
		case presence == settings.Dropped, name == "datestyle": // A DateStyle may give only one of its two halves.
			visit(name, "", true)
		}
		if presence != settings.Dropped {
			visit(name, value, false)
		}
		set &^= bit
	})
	if !b.rolesFirst {
		visitRoles(want, visit)
	}
	return set
}

// reportedAs returns the reported value of a setting whose name is in lower case.
func (b *Backend) reportedAs(name string) string {
	for reported, value := range b.reported.All() {
		if strings.EqualFold(reported, name) {
			return value
		}
	}
	return ""
}

func visitRoles(values settings.Values, visit func(name, value string, reset bool)) {
	for _, name := range [...]string{sessionAuthorization, role} {
		if value, ok := values.Lookup(name); ok {
			visit(name, value, false)
		}
	}
}

// planReplay returns the step that gives the backend the client's settings.
func (b *Backend) planReplay() Step {
	// The client's request is scanned and parsed before the server has reported anything, so that must be known already.
	ahead := !b.wipe && b.Known() && b.client.toldBy == b.initial && b.shared.setConfigWorks.Load() && !b.shared.multiplexed.Load()
	changes := 0
	set := b.visitChanges(func(name, value string, _ bool) {
		const maxChanges = 16
		changes++
		// Parameters are converted from the client's encoding, and temp_buffers often fails.
		ahead = ahead && changes <= maxChanges && isASCII(name) && isASCII(value) && name != tempBuffers
	})
	switch {
	case changes == 0 && !b.wipe && !b.maybeReset:
		b.applied, b.defaultsSet = b.client.settings, set
		return Done
	case ahead:
		return ReplayAhead
	}
	return Replay
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= 0x80 {
			return false
		}
	}
	return true
}

// ReplayAhead calls visit for each change of the ReplayAhead step, and assumes that they succeed. If not, the backend must be closed.
func (b *Backend) ReplayAhead(visit func(name, value string, reset bool)) {
	b.defaultsSet = b.visitChanges(visit)
	b.applied, b.accounted = b.client.settings, b.client.told
}

// SharesBatches reports whether the client's settings may be replayed in a batch. Roles are not, because what they allow
// depends on the order of changes.
func (c *Client) SharesBatches() bool { return !c.toldBy.Empty() && !c.HasOtherRole() }

// BatchChanges appends the settings in which a client that is not linked differs from the backend, unless names has them.
func (b *Backend) BatchChanges(c *Client, names []string) (all []string, ok bool) {
	ok = c.SharesBatches() && c.toldBy == b.initial && c.baseline == b.baseline
	b.applied.Compare(c.settings, func(name, value string, presence settings.Presence) {
		if presence != settings.Same && !slices.Contains(names, name) {
			names = append(names, name)
		}
		ok = ok && !isRole(name) && isASCII(name) && isASCII(value) && (presence == settings.Same || name != tempBuffers && name != "datestyle")
	})
	return names, ok
}

// ReplayedInBatch follows a replay of BatchChanges.
func (b *Backend) ReplayedInBatch() {
	b.applied, b.accounted, b.defaultsSet = b.client.settings, b.client.told, 0
}
