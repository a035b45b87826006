package wal

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pooler/internal/pool"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

// Tracker follows the hosts of one database. Any goroutine may use it. The zero value routes nothing.
type Tracker struct {
	isolationChanges atomic.Uint64

	// mu guards the rest.
	mu sync.Mutex
	// routing is set if reads are sent to standbys. Otherwise positions are only for display.
	routing bool
	// wait is replica_wait.
	wait  time.Duration
	hosts []*Host
	// usedAt is when a read last looked for a standby.
	usedAt pool.Instant

	// next is the round that is collecting waiters, or nil. answered has those that wait for standbys, oldest first.
	next     *round
	answered []*round
}

// Configure says whether reads are routed, and how long one waits for a standby.
func (t *Tracker) Configure(routing bool, wait time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.routing, t.wait = routing, wait
}

// Follow makes the Tracker a topology.Follower.
func (t *Tracker) Follow(at topology.Endpoint, conn *backend.Conn, role topology.Role) topology.Following {
	h := &Host{Endpoint: at, tracker: t, conn: conn, role: role, wake: make(chan struct{}, 1), done: make(chan struct{})}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hosts = append(t.hosts, h)
	return h
}

// primaryLocked returns nil if there is no primary, or any doubt which it is.
func (t *Tracker) primaryLocked() (primary *Host) {
	for _, h := range t.hosts {
		switch {
		case h.role.Standby || h.rejected:
		case primary != nil:
			return nil
		default:
			primary = h
		}
	}
	return primary
}

func (t *Tracker) hasStandbyLocked() bool {
	return slices.ContainsFunc(t.hosts, func(h *Host) bool { return h.role.Standby })
}

// Standbys appends those that a read could use or wait for.
func (t *Tracker) Standbys(into []*Host) []*Host {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.usedAt = pool.Now()
	primary := t.primaryLocked()
	for _, h := range t.hosts {
		if primary != nil && h.follows == primary {
			into = append(into, h)
		}
	}
	return into
}

// Status is what is known of one host.
type Status struct {
	// Lag is how long the oldest commit that a standby lacks has been known. It is valid if HasLag.
	Lag    time.Duration
	HasLag bool
	// Problem says why reads do not go to it, or is empty.
	Problem string
}

// Status describes the host at an endpoint.
func (t *Tracker) Status(at topology.Endpoint) Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range t.hosts {
		if h.Endpoint == at {
			return h.statusLocked(pool.Now())
		}
	}
	return Status{}
}
