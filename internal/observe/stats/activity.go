package stats

import (
	"net"
	"time"
)

// Doing is what a client does with a backend, or waits for.
type Doing string

// The states of an Activity.
const (
	DoingQuery             Doing = "active"
	DoingWait              Doing = "waiting"
	DoingIdleInTransaction Doing = "idle in transaction"
	DoingPinned            Doing = "pinned"  // DoingPinned keeps a backend between transactions, in transaction mode.
	DoingSession           Doing = "session" // DoingSession does so because of session mode.
)

// Activity is a snapshot of a client that runs a statement, waits for a backend or holds one.
type Activity struct {
	ClientID        uint64 // ClientID is the client's Socket.ID.
	Database, User  string
	PoolUser        string // PoolUser is the user of the client's pool, which a database entry may force.
	ApplicationName string
	Remote          net.Addr
	LoginPID        int // LoginPID is the process ID that the client was told at its login.

	Server    string // Server is the backend's address, or empty without a backend.
	ServerPID int    // ServerPID is 0 without a backend.

	State          Doing
	StateAge       time.Duration
	TransactionAge time.Duration // TransactionAge is zero outside a transaction.
	SessionAge     time.Duration // SessionAge is how long a client in session mode has had its backend, and else zero.

	// WaitEvent and Blocker are what the server says that the backend waits for, and for whom. Both may be empty.
	WaitEvent, Blocker string
	// Statement has no constants. It is the last one if the client is idle.
	Statement string
}

// Query is what the statements of one database have cost that are the same but for their constants.
type Query struct {
	Database    string
	Fingerprint uint64
	Statement   string // Statement has no constants, and may be cut short.

	Calls, Errors uint64
	BackendTime   time.Duration
	WaitTime      time.Duration // WaitTime was spent in the queue.
	IdleTime      time.Duration // IdleTime is what the transactions that it started spent idle.
	P50, P99      time.Duration // These are of a call's backend time.
	Share         float64       // Share is its part of all statements' recent backend and idle time.
}
