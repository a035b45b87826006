package topology

import "pooler/internal/config"

// kind is what libpq's target_session_attrs looks at.
type kind struct{ standby, readOnly bool }

// role is what one connection has found its server to be.
type role struct {
	kind
	readOnlyPerLogin bool // readOnly may have been set for this user or database, so it says nothing about others.

	// Each promotion begins a higher timeline of the same system. Both are zero for a standby, or if the server hides them.
	system   string
	timeline uint64

	refusal string // refusal is the server's error, if it has hidden some of the above.
}

// mismatch says how the role fails to be what is wanted, or nothing. Any role is good enough for prefer-standby.
func (r role) mismatch(want config.SessionAttrs) string {
	switch {
	case r.standby && (want == config.Primary || want == config.ReadWrite):
		return "is a standby"
	case !r.standby && want == config.Standby:
		return "is not a standby"
	case r.readOnlyPerLogin:
	case r.readOnly && want == config.ReadWrite:
		return "is read-only"
	case !r.readOnly && want == config.ReadOnly:
		return "is not read-only"
	}
	return ""
}

func (r role) supersedes(other role) bool {
	return r.system == other.system && r.timeline > other.timeline
}

func (k kind) String() string {
	switch {
	case k.standby:
		return "standby"
	case k.readOnly:
		return "read-only primary"
	}
	return "primary"
}
