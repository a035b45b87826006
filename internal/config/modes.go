package config

// PoolMode says when a backend goes back to its pool.
type PoolMode int

// The pool modes, from the longest hold to the shortest.
const (
	SessionMode PoolMode = iota
	TransactionMode
	StatementMode
)

func (m PoolMode) String() string {
	return [...]string{"session", "transaction", "statement"}[m]
}

// AuthType says how clients prove who they are.
type AuthType int

// The ways to authenticate.
const (
	AuthTrust AuthType = iota
	AuthMD5
	AuthSCRAM
	AuthAny
	AuthPlain
	AuthCert
	AuthLDAP
	AuthHBA
)

func (a AuthType) String() string {
	return [...]string{"trust", "md5", "scram-sha-256", "any", "plain", "cert", "ldap", "hba"}[a]
}

// StateCheck says after which transactions the server is asked for a client's state.
type StateCheck int

// The levels of checking.
const (
	CheckSuspect StateCheck = iota // CheckSuspect asks only after SQL that may have changed the state.
	CheckAlways
)

func (c StateCheck) String() string {
	return [...]string{"suspect", "always"}[c]
}

// LoadBalance says how a database's hosts share new connections.
type LoadBalance int

// PgBouncer's values of load_balance_hosts.
const (
	RoundRobin  LoadBalance = iota
	NoBalancing             // NoBalancing stays with one host until it fails.
)

func (b LoadBalance) String() string { return [...]string{"round-robin", "disable"}[b] }

// SessionAttrs says which of a database's hosts may serve it.
type SessionAttrs int

// libpq's values of target_session_attrs.
const (
	AnySession SessionAttrs = iota
	ReadWrite
	ReadOnly
	Primary
	Standby
	PreferStandby
)

func (a SessionAttrs) String() string {
	return [...]string{"any", "read-write", "read-only", "primary", "standby", "prefer-standby"}[a]
}

// IOUring says whether writes may be batched.
type IOUring int

// The values of io_uring.
const (
	IOUringAuto IOUring = iota
	IOUringOff
)

func (u IOUring) String() string { return [...]string{"auto", "off"}[u] }
