// Package registry knows which databases and pools exist, and decides which clients may use them. It follows the
// configuration, counts clients against their limits, and keeps what PAUSE, SUSPEND and DISABLE have done.
//
// A Route leads one user's clients of one database to a Pool. The query path takes no lock here. Any goroutine may use
// the package, also under a client's lock, because it never calls a client.
//
// A pool remembers its greeting for 1.5 s, so most logins need no backend. After that a login takes one and makes a
// round trip, in which the server reports a promotion or a changed default. A login that can get none, or has queued
// for 2 s, is told the last known values.
package registry

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/server/backend"
	"pooler/internal/server/catalog"
	"pooler/internal/server/topology"
	"pooler/internal/server/upstream"
	"pooler/internal/server/wal"
)

// NewBackend makes a pool's backend from a connection that has logged in. The host is nil unless that is on a standby.
type NewBackend func(*Pool, *backend.Conn, topology.Endpoint, *wal.Host) pool.Conn

// Registry is the databases of one pooler.
type Registry struct {
	changes [256]catalog.Changes
	// ConsoleCounters is the traffic of the consoles.
	ConsoleCounters stats.Counters

	// sampled has the pools whose history is being written, and samples counts the calls of SamplePools.
	sampled inUse[*Pool]
	samples atomic.Int64
	// listening has the databases whose listeners may have a connection.
	listening inUse[*database]

	pooler     *instance.Instance
	servers    *upstream.Servers
	manager    *pool.Manager
	newBackend NewBackend
	// suspension is written under mu.
	suspension atomic.Pointer[pause]

	// mu guards all below, the databases, and the parts of pools that say so.
	mu            sync.Mutex
	databases     map[string]*database
	authPools     map[upstream.AuthKey]*authPool
	userClients   map[string]int
	consoles      int
	consoleWindow stats.Window
	// exclusiveUntil has the server's databases that a client's command needs to itself, and until when.
	exclusiveUntil map[string]pool.Instant
	// pause is that of all databases.
	pause *pause
	// provisionalPauses counts the commands that wait for a pause, and may yet take it back.
	provisionalPauses int
	// capOf is nil unless a takeover shares the pools' sizes with another process.
	capOf                 func(database, user string) int
	stopping, closesPools bool
}

// New returns a Registry that needs Configure.
func New(pooler *instance.Instance, servers *upstream.Servers, newBackend NewBackend) *Registry {
	return &Registry{
		pooler: pooler, servers: servers, manager: pool.NewManager(pooler.Log), newBackend: newBackend,
		databases: map[string]*database{}, authPools: map[upstream.AuthKey]*authPool{}, userClients: map[string]int{},
		exclusiveUntil: map[string]pool.Instant{}, consoleWindow: stats.NewWindow(time.Now()),
	}
}

// Pools lists the clients' pools of one database, or of all for "".
func (r *Registry) Pools(name string) (pools []*Pool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, db := range r.databases {
		if name == "" || name == db.name {
			pools = slices.AppendSeq(pools, maps.Values(db.pools))
		}
	}
	return pools
}

// everyPoolLocked yields every kind of pool, with the name of its database.
func (r *Registry) everyPoolLocked(yield func(string, *pool.Pool) bool) {
	for _, db := range r.databases {
		for _, p := range db.pools {
			pools := p.withStandbys()
			if p.replication != nil {
				pools = append(pools, p.replication)
			}
			for _, each := range pools {
				if !yield(db.name, each) {
					return
				}
			}
		}
	}
	for key, a := range r.authPools {
		if !yield(key.PausedWith, a.Pool) {
			return
		}
	}
}

// everyPool lists every kind of pool of one database, or of all for "".
func (r *Registry) everyPool(name string) (pools []*pool.Pool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for database, p := range r.everyPoolLocked {
		if name == "" || name == database {
			pools = append(pools, p)
		}
	}
	return pools
}

// AnyPool reports whether any kind of pool of one database, or of all for "", is in such a state.
func (r *Registry) AnyPool(name string, is func(pool.Snapshot) bool) bool {
	return slices.ContainsFunc(r.everyPool(name), func(p *pool.Pool) bool { return is(p.Snapshot()) })
}

// followStateLocked makes a new pool paused or closed, if the others are.
func (r *Registry) followStateLocked(database string, p *pool.Pool) {
	if r.pausedLocked(database) {
		p.Pause()
	}
	if r.closesPools {
		p.Close()
	}
}

// SetCaps limits each present and future pool to what capOf says, which must not block. nil lifts the caps.
func (r *Registry) SetCaps(capOf func(database, user string) int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.capOf = capOf
	for _, db := range r.databases {
		for _, p := range db.pools {
			p.applyCapLocked()
		}
	}
}

// Stop refuses new clients. With closePools it also refuses waiters, and closes each backend once it is free.
func (r *Registry) Stop(closePools bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopping, r.closesPools = true, closePools
	for database, p := range r.everyPoolLocked {
		r.followStateLocked(database, p)
	}
}

// Stopping reports whether Stop has been called.
func (r *Registry) Stopping() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stopping
}

// Close closes every pool, and waits for their connections until ctx ends.
func (r *Registry) Close(ctx context.Context) {
	pools := r.everyPool("")
	r.manager.Close()
	for _, p := range pools {
		_ = p.Drained(ctx) // The exit closes what is left.
	}
}
