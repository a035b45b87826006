package stats

import (
	"net"
	"net/netip"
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

// User is a snapshot of one known user's limits and connections, over all databases.
type User struct {
	Name                      string
	PoolSize, ReservePoolSize *int   // nil unless the user sets its own
	PoolMode                  string // empty unless the user sets its own

	MaxConnections, Connections             int // to servers
	MaxClientConnections, ClientConnections int
}

// Peer is a snapshot of another pooler that cancel requests are forwarded to.
type Peer struct {
	ID             int
	Host           string
	Port, PoolSize int

	CancelsActive       int // cancel requests forwarded to the peer
	CancelsWaiting      int // cancel requests not yet forwarded
	ServersActiveCancel int // connections that carry a cancel request
	ServersLogin        int // connections being opened
}

// Lists counts what the pooler holds.
type Lists struct {
	Databases, Users, Peers int
	Pools, PeerPools        int
	Clients                 int // consoles and LoginClients included
	LoginClients            int
	Servers                 int
	DNSNames, DNSZones      int
}

// DNSHost is one name in the DNS cache.
type DNSHost struct {
	Name  string
	TTL   time.Duration // until the next lookup; negative when that is overdue
	Addrs []netip.Addr
}

// DNSZone is one zone whose serial number is watched.
type DNSZone struct {
	Name   string
	Serial uint32
	Hosts  int // cached names in the zone
}

// RunState says whether the whole pooler is at work. A pause of one database does not change it.
type RunState int

// The run states.
const (
	Running RunState = iota
	Paused
	Suspended
)

// Budget is a snapshot of one server's connection budget.
type Budget struct {
	Server   string    // its addresses, joined by commas
	Mode     string    // "auto" or "fixed"
	Measured time.Time // zero if the server does not tell, and then so are Ceiling, Reserved and Others

	Ceiling  int // max_connections
	Reserved int // superuser_reserved_connections and reserved_connections
	Headroom int // kept free, also for a fleet's newcomers
	Others   int // held by neither this pooler nor its fleet

	Fleet       string // empty outside one
	Members     int    // this pooler included; 0 while it has no lease
	FleetLeased int    // by the other members

	Allowed int // what this pooler may hold
	Ours    int // what it holds, Helpers included
	Helpers int // connections that belong to no pool
	Free    int // what it may still open
	Pools   []BudgetPool
}

// BudgetPool is one pool's part in a Budget.
type BudgetPool struct {
	Database, User string
	Connections    int
	Demand         int // what it would use without a budget
}
