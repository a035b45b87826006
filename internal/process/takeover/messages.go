package takeover

import (
	"net/netip"
	"time"

	"pooler/internal/auth"
	"pooler/internal/observe/stats"
	"pooler/internal/session"
)

// The messages below are encoded with gob, which skips the fields that a reader does not know. New state needs a new
// version, and a release speaks every earlier one too, in both directions.
const (
	firstVersion = 1
	// stayingVersion adds TLS clients, and the rows of clients that stay.
	stayingVersion = 2
	// Version is the newest.
	Version = stayingVersion
)

// versions lists those that this release speaks, the newest first.
func versions() []int { return []int{stayingVersion, firstVersion} }

// Hello comes from the new process.
type Hello struct {
	Versions []int
	PID      int
}

// Offer comes with the listeners: the clients', then the takeover's own, then the HTTP server's if there is one.
type Offer struct {
	Version int
	Refusal string // if not empty, nothing else is set

	Listeners        int // of clients
	HTTPAddr         string
	Paused, Disabled []string // databases; "" is all of them
	ProcessIDs       []uint32 // those that the old process's clients have or may get
}

// Ready says that the new process accepts clients, so that the old one must stop.
type Ready struct{ PID int }

// Pool names a pool in both processes.
type Pool struct{ Database, User string }

// Round comes with one socket for each of Clients. The new process holds them unread until the next Round, which either
// starts them or, by leaving them out, takes them back.
type Round struct {
	Start   []uint64 // by ID
	Clients []Client
	Caps    map[Pool]int // the most server connections that the new process may have
	Paused  []string     // the last Report's, as far as the old process has no server connection left in them

	// Staying replaces the last, unless it is nil. It is in version 2.
	Staying *StayingClients

	Abandoned bool // the old process has given up waiting and carries on, so the new one must go
}

// Report answers a Round.
type Report struct {
	Held    []uint64 // those of the Round's clients that it is ready to start
	Pools   map[Pool]Usage
	Cancels []Key    // requests for clients that it does not know
	Paused  []string // as in Offer, for the old process to follow
	Leave   bool     // the old process must drain now, and never resume

	// These are in version 2. Replaced says that the clients will be accepted even if the link breaks, so that the old
	// process must not resume then.
	Replaced bool
	Commands []Command
}

// StayingClients has the clients of the old process, and of all older ones.
type StayingClients struct{ Clients []PackedRows }

// PackedRows is one client's rows, with their addresses apart.
type PackedRows struct {
	Rows            stats.Staying
	Client, Backend Addresses
}

// Addresses are the two ends of a connection. They are not valid for a Unix socket.
type Addresses struct{ Remote, Local netip.AddrPort }

// Command is an operator's, for one client that has stayed.
type Command struct {
	ID uint64
	// Kill is the message that ends the client. Without one, only its query is canceled.
	Kill string
}

// Usage is one pool's state in one process.
type Usage struct {
	Size   int // 0 is no limit
	Open   int // dials and closing connections included
	Demand int
	Kept   int // the part of Open and Demand that clients keep between transactions
}

// Key is a cancel key.
type Key struct {
	PID    uint32
	Secret []byte
}

// Client is all that is known about one connection.
type Client struct {
	ID             uint64
	Key            Key
	Database, User string
	Remote         netip.AddrPort // not valid for a Unix socket
	Process        int
	Since          time.Time
	// These are in version 2. With TLS, which describes the encryption, the socket leads to a process that relays.
	Local netip.AddrPort
	TLS   string

	ServerUser string
	Credential auth.Portable // of ServerUser

	Session session.Snapshot
	Input   []byte // read from the socket, and not yet sent to any server
	// Marker is a channel that the new process notifies once it listens. Earlier notifications are the old one's to
	// deliver, and later ones the new one's.
	Marker string
}
