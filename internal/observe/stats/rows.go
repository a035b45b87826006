package stats

import (
	"net"
	"time"
)

// Pool is a snapshot of the connections of one user to one database.
type Pool struct {
	Database, User   string
	Mode             string
	Size             int    // 0 is no limit
	LoadBalanceHosts string // empty unless the database has a host list

	ClientsActive  int // linked to a backend, or idle
	ClientsWaiting int
	CancelsActive  int // cancel requests forwarded to the server
	CancelsWaiting int // cancel requests not yet forwarded

	ServersActive        int
	ServersActiveCancel  int // connections that carry a cancel request
	ServersBeingCanceled int // held back until a cancel request has landed
	ServersIdle          int
	ServersUsed          int // idle for longer than server_check_delay
	ServersTested        int // running the reset or check query
	ServersLogin         int

	MaxWait time.Duration // of the oldest waiter
}

// State is what a connection is doing, under PgBouncer's name for it.
type State string

// The states of clients and servers.
const (
	StateActive        State = "active"         // linked
	StateIdle          State = "idle"           // not linked
	StateWaiting       State = "waiting"        // a client queued for a backend
	StateUsed          State = "used"           // a server idle for longer than server_check_delay
	StateTested        State = "tested"         // a server running the reset or check query
	StateBeingCanceled State = "being_canceled" // a server held back until a cancel request has landed
)

// Socket is a snapshot of one client or server connection.
type Socket struct {
	ID   uint64 // never 0, and unique among clients and servers together
	Link uint64 // the ID at the other end of the link, or 0

	Database, User  string
	ApplicationName string
	Replication     string // "logical", "physical", or empty
	State           State

	Remote, Local net.Addr // nil until connected
	RemotePID     int
	TLS           string // a description, or empty for plain text

	ConnectTime time.Time
	RequestTime time.Time // zero before the first request
	Wait        time.Duration

	CloseNeeded        bool
	PreparedStatements int

	FD     int
	Unread int // bytes received from it and not yet handled
	Unsent int // bytes for it that are not yet written
}

// Database is a snapshot of one entry of the configuration's databases, with defaults filled in.
type Database struct {
	Name             string
	Host             string // empty for the default Unix socket
	Port             int
	ServerDatabase   string // its name on the server
	ForceUser        string // empty if clients keep their own
	PoolMode         string // empty unless the entry sets its own
	LoadBalanceHosts string // empty unless Host is a list

	PoolSize, MinPoolSize, ReservePoolSize int
	ServerLifetime                         time.Duration

	MaxConnections, Connections             int // to the server
	MaxClientConnections, ClientConnections int

	Paused, Disabled bool
}

// Setting is one global setting as text. It never holds a secret.
type Setting struct {
	Name, Value, Default string
	Optional             bool // an empty Value or Default means "not set" and shows as NULL
	Changeable           bool // by a reload
}

// Pin is a snapshot of a client that keeps its server connection between transactions.
type Pin struct {
	ClientID        uint64 // the client's Socket.ID
	Database, User  string
	ApplicationName string
	Remote          net.Addr
	ServerPID       int
	Reason          string
	Age             time.Duration
	Statement       string // the first words of the one that caused the pin
}
