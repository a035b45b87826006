package descriptors

import (
	"sync"
	"time"

	"pooler/internal/proto"
)

// Demand is what the pools can come to need for the clients that they have.
type Demand struct {
	Clients, Servers int
}

// Sockets counts the connections that have been accepted.
type Sockets struct {
	Clients int // Clients have been admitted, and may need a backend.
	Others  int // Others are consoles, cancel requests, and logins that have not been admitted.
}

// A Demand costs a walk over every pool, so it is measured again only when it has reached one of these ages.
const (
	demandAge     = time.Second
	demandAgeFull = 50 * time.Millisecond // demandAgeFull applies while clients are being refused.
)

// newClientServers is what a client that is in no pool yet may need: a backend, and a connection for auth_query.
const newClientServers = 2

// Budget says whether another connection fits.
type Budget struct {
	limit  func() int
	demand func() Demand

	mu sync.Mutex
	// servers is the most server connections that the admitted clients can need. It is the latest Demand, plus a guess for
	// each client that was not in a pool then.
	servers    int
	measuredAt time.Time
	// guessed is set if a client has been admitted since, and may turn out to need no backend of its own.
	guessed bool
}

// NewBudget returns a Budget that follows changes of the limit. It holds its lock when it calls demand.
func NewBudget(limit func() int, demand func() Demand) *Budget {
	return &Budget{limit: limit, demand: demand}
}

// Admit decides about a connection that is among open.Others, and returns the error for one that does not fit.
func (b *Budget) Admit(open Sockets, now time.Time) *proto.Error {
	b.mu.Lock()
	defer b.mu.Unlock()
	limit := b.limit()
	fits := func() bool {
		return b.freeLocked(limit, open)-max(open.Others-1, leastLogins(limit)) >= 1+newClientServers
	}
	age := now.Sub(b.measuredAt)
	if age >= demandAge || !fits() && (b.guessed || age >= demandAgeFull) {
		b.measureLocked(open, now)
	}
	if !fits() {
		return proto.Fatalf(proto.TooManyConnections, "no more connections allowed (the pooler's limit on open files)").
			WithHint("The pooler may have %d file descriptors, and keeps %d for server connections. Raise ulimit -Hn or LimitNOFILE.", limit, b.servers)
	}
	b.servers += newClientServers
	b.guessed = true
	return nil
}

// LoginRoom returns how many logins may be under way. The kernel queues further connections, at no cost to the budget.
func (b *Budget) LoginRoom(open Sockets, now time.Time) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Sub(b.measuredAt) >= demandAge {
		b.measureLocked(open, now)
	}
	limit := b.limit()
	// Each login may become a client, with server connections of its own.
	return max(b.freeLocked(limit, open)/(1+newClientServers), leastLogins(limit))
}

// freeLocked is what is left for logins and new clients.
func (b *Budget) freeLocked(limit int, open Sockets) int {
	return limit - ownUse(limit) - open.Clients - b.servers
}

func (b *Budget) measureLocked(open Sockets, now time.Time) {
	demand := b.demand()
	b.servers = demand.Servers + newClientServers*max(open.Clients-demand.Clients, 0)
	b.measuredAt = now
	b.guessed = false
}
