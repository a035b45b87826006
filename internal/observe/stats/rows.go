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
	Size             int    // Size is 0 for no limit.
	LoadBalanceHosts string // LoadBalanceHosts is empty unless the database has a host list.

	ClientsActive  int // ClientsActive counts clients that are linked to a backend, or idle.
	ClientsWaiting int
	CancelsActive  int // CancelsActive counts cancel requests forwarded to the server.
	CancelsWaiting int // CancelsWaiting counts cancel requests not yet forwarded.

	ServersActive        int
	ServersActiveCancel  int // ServersActiveCancel counts connections that carry a cancel request.
	ServersBeingCanceled int // ServersBeingCanceled counts backends held back until a cancel request has landed.
	ServersIdle          int
	ServersUsed          int // ServersUsed counts backends idle for longer than server_check_delay.
	ServersTested        int // ServersTested counts backends running the reset or check query.
	ServersLogin         int

	MaxWait  time.Duration // MaxWait is how long the oldest waiter has waited.
	HeldTime time.Duration // HeldTime is all the backend time that its clients have had.
}

// State is what a connection is doing, under PgBouncer's name for it.
type State string

// The states of clients and backends.
const (
	StateActive        State = "active"         // StateActive is a linked client or backend.
	StateIdle          State = "idle"           // StateIdle is one that is not linked.
	StateWaiting       State = "waiting"        // StateWaiting is a client queued for a backend.
	StateUsed          State = "used"           // StateUsed is a backend idle for longer than server_check_delay.
	StateTested        State = "tested"         // StateTested is a backend running the reset or check query.
	StateBeingCanceled State = "being_canceled" // StateBeingCanceled is a backend held back until a cancel request has landed.
)

// Socket is a snapshot of one client or backend.
type Socket struct {
	ID   uint64 // ID is never 0, and is unique among clients and backends together.
	Link uint64 // Link is the ID at the other end of the link, or 0.

	Database, User  string
	ApplicationName string
	Replication     string // Replication is "logical", "physical", or empty.
	State           State

	Remote, Local net.Addr // These are nil until connected.
	RemotePID     int
	TLS           string // TLS describes the encryption, and is empty without it.

	ConnectTime time.Time
	RequestTime time.Time // RequestTime is zero before the first request.
	Wait        time.Duration

	CloseNeeded        bool
	PreparedStatements int

	FD     int
	Unread int // Unread counts bytes received and not yet handled.
	Unsent int // Unsent counts bytes not yet written.
}

// Database is a snapshot of one entry of the configuration's databases, with defaults filled in.
type Database struct {
	Name             string
	Host             string // Host is empty for the default Unix socket.
	Port             int
	ServerDatabase   string // ServerDatabase is the database's name on the server.
	ForceUser        string // ForceUser is empty if clients keep their own user.
	PoolMode         string // PoolMode is empty unless the entry sets its own.
	LoadBalanceHosts string // LoadBalanceHosts is empty unless Host is a list.

	PoolSize, MinPoolSize, ReservePoolSize int
	ServerLifetime                         time.Duration

	MaxConnections, Connections             int // These count backends.
	MaxClientConnections, ClientConnections int

	Paused, Disabled bool
}

// Setting is one global setting as text. It never holds a secret.
type Setting struct {
	Name, Value, Default string
	Optional             bool // Optional means that an empty Value or Default shows as NULL.
	Changeable           bool // Changeable means that a reload can change it.
}

// Pin is a snapshot of a client that keeps its backend between transactions.
type Pin struct {
	ClientID        uint64 // ClientID is the client's Socket.ID.
	Database, User  string
	ApplicationName string
	Remote          net.Addr
	ServerPID       int
	Reason          string
	Age             time.Duration
	Statement       string // Statement is the first words of the statement that caused the pin.
}

// Stateful is a function, relation or operator whose use may change a connection's state.
type Stateful struct {
	Database, Kind, Name string
	UsedBy               string // UsedBy says which uses have the effect.
	Effect               string
	Through              string // Through is the trigger, policy or callee that has it, unless that is the object itself.
	Asks                 uint64 // Asks counts the probes that the object has caused.
}

// User is a snapshot of one known user's limits and connections, over all databases.
type User struct {
	Name                      string
	PoolSize, ReservePoolSize *int   // These are nil unless the user sets its own.
	PoolMode                  string // PoolMode is empty unless the user sets its own.

	MaxConnections, Connections             int // These count backends.
	MaxClientConnections, ClientConnections int
}

// Peer is a snapshot of another pooler that cancel requests are forwarded to.
type Peer struct {
	ID             int
	Host           string
	Port, PoolSize int

	CancelsActive       int // CancelsActive counts cancel requests forwarded to the peer.
	CancelsWaiting      int // CancelsWaiting counts cancel requests not yet forwarded.
	ServersActiveCancel int // ServersActiveCancel counts connections that carry a cancel request.
	ServersLogin        int // ServersLogin counts connections being opened.
}

// Lists counts what the pooler holds.
type Lists struct {
	Databases, Users, Peers int
	Pools, PeerPools        int
	Clients                 int // Clients includes consoles and LoginClients.
	LoginClients            int
	Servers                 int
	DNSNames, DNSZones      int
}

// DNSHost is one name in the DNS cache.
type DNSHost struct {
	Name  string
	TTL   time.Duration // TTL is the time until the next lookup, and is negative when that is overdue.
	Addrs []netip.Addr
}

// DNSZone is one zone whose serial number is watched.
type DNSZone struct {
	Name   string
	Serial uint32
	Hosts  int // Hosts counts the cached names in the zone.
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
	Server   string    // Server is the server's addresses, joined by commas.
	Mode     string    // Mode is "auto" or "fixed".
	Measured time.Time // Measured is zero if the server does not tell. So then are Ceiling, Reserved and Others.

	Ceiling  int // Ceiling is max_connections.
	Reserved int // Reserved is superuser_reserved_connections plus reserved_connections.
	Headroom int // Headroom is kept free, partly for new members of a fleet.
	Others   int // Others counts connections held by neither this pooler nor its fleet.

	Fleet       string // Fleet is empty outside a fleet.
	Members     int    // Members includes this pooler, and is 0 while it has no lease.
	FleetLeased int    // FleetLeased is what the other members have leased.

	Allowed int // Allowed is what this pooler may hold.
	Ours    int // Ours is what it holds, including Helpers.
	Helpers int // Helpers counts connections that belong to no pool.
	Free    int // Free is what it may still open.
	Pools   []BudgetPool

	Unreachable bool // Unreachable means that the latest dial found no server. Free is then 0.
}

// BudgetPool is one pool's part in a Budget.
type BudgetPool struct {
	Database, User string
	Connections    int
	Demand         int // Demand is what the pool would use without a budget.
}
