package stats

import (
	"net/netip"
	"time"
)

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
