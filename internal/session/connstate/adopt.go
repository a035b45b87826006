package connstate

import (
	"slices"

	"pooler/internal/sql/settings"
)

// adoptSettings makes the settings in the probe's answer the client's.
func (b *Backend) adoptSettings() {
	c, s := b.client, &b.suspects
	values := b.applied.Map()
	var custom []string
	foundComputed := false
	for _, r := range b.probe.rows {
		_, wasSet := values[r.name]
		suspected := slices.Contains(s.names, r.name)
		if r.kind == rowValue && isCustom(r.name) {
			custom = append(custom, r.name)
		}
		switch {
		case !c.tracks && !suspected:
			// Without tracking, any client may have left this.
		case r.kind == rowValue && !r.null && !isRole(r.name):
			// A name that was ever set on a backend reads as empty there, which says nothing about this client.
			if r.value != "" || wasSet || suspected {
				values[r.name] = r.value
			}
			foundComputed = foundComputed || r.value != "" && slices.Contains(s.candidates, r.name)
		case r.kind == rowSet:
			values[r.name] = r.value
		case r.kind == rowDefault:
			delete(values, r.name)
		}
	}
	if b.probe.roles && (c.tracks || slices.Contains(s.names, sessionAuthorization)) {
		b.adoptRoles(values, b.defaultsInForce())
	}
	if !b.mayCarry(values) {
		return
	}
	probed := settings.Of(values)
	if s.computedNameRan {
		b.hasUnknown = true
		// With no sign of what was set, only this backend has it.
		if !foundComputed && probed == b.applied {
			b.holds |= holdsSetting
		}
	}
	b.applied, c.settings = probed, probed.Over(c.defaults)
	if b.learnsNames() {
		b.shared.learnCustomNames(custom, b.probe.value(rowRoutines, ""))
	}
}

// defaultsInForce leaves out the roles that DISCARD ALL has taken away, whose absence is not the client's choice.
func (b *Backend) defaultsInForce() settings.Values {
	defaults := b.client.defaults
	for _, name := range [...]string{sessionAuthorization, role} {
		if _, applied := b.applied.Lookup(name); !applied && !slices.Contains(b.suspects.names, name) {
			defaults = defaults.Without(name)
		}
	}
	return defaults
}

// adoptRoles keeps the roles out of values while they are the ones that a backend has anyway.
func (b *Backend) adoptRoles(values map[string]string, defaults settings.Values) {
	user, current := b.probe.value(rowValue, sessionAuthorization), b.probe.value(rowValue, role)
	_, userIsDefault := defaults.Lookup(sessionAuthorization)
	_, roleIsDefault := defaults.Lookup(role)
	delete(values, sessionAuthorization)
	delete(values, role)
	otherUser := user != b.initial.Get(sessionAuthorization)
	if otherUser || userIsDefault {
		values[sessionAuthorization] = user
	}
	if current != b.probe.value(rowDefaultRole, "") || roleIsDefault || otherUser && current != "none" {
		values[role] = current
	}
}
