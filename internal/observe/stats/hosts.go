package stats

import "time"

// These are a Host's roles and states of health.
const (
	RolePrimary, RoleStandby      = "primary", "standby"
	HostUp, HostDown, HostUnknown = "up", "down", "unknown"
)

// Host is one address of one of a database's hosts.
type Host struct {
	// Database is the name of the entry, which may be "*".
	Database, Name, Addr string
	Port                 int
	// Role is empty until it is known.
	Role, Health string
	// Lag is a standby's, and is valid if HasLag.
	Lag    time.Duration
	HasLag bool
	// Problem says why reads do not go to a standby that is up.
	Problem     string
	LastError   string
	LastErrorAt time.Time

	// The rest is valid if the database routes reads. Reads is a standby's, and Share is the recent part of them all.
	Routing bool
	Reads   uint64
	Share   float64
}

// Reason says why a read has run on the primary. Where a statement has several, the highest counts. 0 is none.
type Reason uint8

// The reasons.
const (
	ReasonOther Reason = iota + 1
	ReasonVolatile
	ReasonServer
	ReasonRelation
	ReasonSequence
	ReasonState
	ReasonWrite
	ReasonLock
	ReasonSerializable
	ReasonClient
	ReasonCatalog
	ReasonRemembered
	ReasonNoStandby
	ReasonLag
	ReasonRefused

	// Reasons is the length of an array that they index.
	Reasons
)

func (r Reason) String() string {
	return [Reasons]string{
		"", "request_form", "volatile", "describes_server", "unlogged_or_foreign", "sequence", "connection_state", "write", "lock",
		"serializable", "client_choice", "catalog", "remembered", "no_standby", "lag", "standby_failed",
	}[r]
}

// PrimaryReads counts one database's reads that have run on the primary for one reason.
type PrimaryReads struct {
	Database string
	Reason   Reason
	Reads    uint64
}
