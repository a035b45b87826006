package connstate

import (
	"slices"
	"strings"

	"pooler/internal/proto"
	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

const (
	role                 = "role"
	sessionAuthorization = "session_authorization"
)

func isRole(name string) bool { return name == role || name == sessionAuthorization }

// ReplaySQL gives the backend the client's settings, all or none.
func (b *Backend) ReplaySQL() string {
	sql := readCommitted
	if b.wipe {
		sql += "RESET ALL;"
	}
	if b.wipeSequences {
		sql += DiscardSequences + ";"
	}
	var a settings.Assignments
	b.visitChanges(func(name, value string, reset bool) {
		if reset {
			a.Reset(name)
		} else {
			a.Set(name, value)
		}
	})
	b.replayCalls = b.shared.denials.get()&callSetConfig == 0
	return sql + strings.Join(a.Statements(b.replayCalls), ";")
}

// Replayed follows the success of the Replay step.
func (b *Backend) Replayed() {
	if b.replayCalls {
		b.shared.setConfigWorks.Store(true)
	}
	if b.wipeSequences {
		b.Sequences.Discarded(true)
	}
	b.hasUnknown = b.hasUnknown && !b.wipe || b.rolesFirst
	b.applied, b.accounted, b.defaultsSet = b.client.settings, b.reported, 0
	b.maybeReset, b.wipe, b.wipeSequences, b.rolesFirst = false, false, false, false
}

// RetryReplay reports whether a replay that has failed is worth another try, with SET or in another order. The role
// that a client has taken since its login may have allowed a setting that whoever logged in can neither set nor reset.
func (b *Backend) RetryReplay(err *proto.Error, loggedIn bool) bool {
	if b.replayCalls && deniedPrivilege(err) == callSetConfig {
		b.shared.denials.add(callSetConfig)
		b.shared.setConfigWorks.Store(false)
		return true
	}
	if err.Code != proto.InsufficientPrivilege || b.rolesFirst || !loggedIn {
		return false
	}
	b.rolesFirst, b.wipe = true, true
	return true
}

const tempBuffers = "temp_buffers"

// TempBuffersInUse is why a backend is closed that cannot take a client's temp_buffers.
const TempBuffersInUse = "another client's temporary table has fixed its temp_buffers"

// BlamesTempBuffers reports whether a replay has failed only because a temporary table has been used on the backend.
func BlamesTempBuffers(err *proto.Error) bool { return strings.Contains(err.Detail, tempBuffers) }

// MayRefuseTempBuffers reports whether a request sets temp_buffers, on a backend where that may fail.
func (b *Backend) MayRefuseTempBuffers(e sqlscan.Effects) bool {
	return b.usedTempBuffers && slices.ContainsFunc(e.Result().Settings, func(setting sqlscan.Setting) bool {
		name, _ := setting.Constant()
		return name == tempBuffers
	})
}
