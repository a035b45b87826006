// Package relay runs the goroutines that pass clients' requests to backends, and their replies back.
//
// Guarantees:
//   - A backend has at most one client or batch. It returns to its pool only when package session says that it is clean,
//     and no cancel request is on its way to it.
//   - A backend counts against its pool until the server has closed it, or has failed to in time.
//   - A client is told of no error before the server has said whether its transaction committed, unless the server is silent.
//   - A peer that does not read holds up only its own link, at the cost of a few buffers.
//   - A panic ends one client, or one backend with the clients that it is serving.
//
// Each client and each backend has one goroutine that reads it. Either one takes the client's lock, feeds the session
// and writes what that plans. No write blocks. The goroutine that frees a backend sends the next waiter's request itself.
//
// A query's way is client.Receive and advanceLocked (event.go), acquireLocked (link.go), Backend.Receive (backend.go)
// and releaseLocked (link.go). state.go has the states of a client.
//
// Lock order: client.mu, then one of Relay.mu and Backend.mu, then other packages' locks. A name that ends in Locked needs
// the client's lock.
package relay

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"pooler/internal/client/cancelkey"
	"pooler/internal/client/login"
	"pooler/internal/client/tlsrelay"
	"pooler/internal/observe/stats"
	"pooler/internal/process/instance"
	"pooler/internal/process/memory"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
	"pooler/internal/server/registry"
	"pooler/internal/session"
)

// Relay is all the clients and backends of one pooler. Any goroutine may use it.
type Relay struct {
	// TLSRelays has the TLS clients that a newer process serves.
	TLSRelays *tlsrelay.Relays

	pooler   *instance.Instance
	registry *registry.Registry
	keys     *cancelkey.Table
	admitted *login.Admitted
	sweeper  memory.Sweeper
	senders  senders
	plans    sync.Pool
	holders  holders
	draining atomic.Bool
	// refusing is set if only a transaction that has begun may take a backend.
	refusing atomic.Bool
	// cutting counts the clients whose error waits for the outcome of their request.
	cutting atomic.Int64
	// move is nil unless a new process is taking the clients.
	move atomic.Pointer[move]

	// mu guards the rest.
	mu       sync.Mutex
	clients  map[*client]struct{}
	backends map[*Backend]struct{}
}

// New returns a Relay with no connections.
func New(pooler *instance.Instance, registry *registry.Registry, keys *cancelkey.Table, admitted *login.Admitted) *Relay {
	r := &Relay{
		TLSRelays: tlsrelay.New(pooler),
		pooler:    pooler, registry: registry, keys: keys, admitted: admitted, senders: startSenders(pooler),
		plans:   sync.Pool{New: func() any { return new(session.Plan) }},
		clients: map[*client]struct{}{}, backends: map[*Backend]struct{}{},
	}
	go r.sweeper.Run(pooler.Context)
	return r
}

// allClients returns a list, because a client's lock cannot be taken under r.mu.
func (r *Relay) allClients() []*client {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.AppendSeq(make([]*client, 0, len(r.clients)), maps.Keys(r.clients))
}

func (r *Relay) allBackends() []*Backend {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.AppendSeq(make([]*Backend, 0, len(r.backends)), maps.Keys(r.backends))
}

// Len counts the clients.
func (r *Relay) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.clients)
}

// Reroute moves each client to the configuration in force.
func (r *Relay) Reroute() {
	for _, c := range r.allClients() {
		c.update(func(e *event) {
			if c.state.ended() {
				return
			}
			route := r.registry.Reroute(c.route)
			if route == nil {
				c.cutLocked(proto.Fatalf(proto.AdminShutdown, "database removed from the configuration"), e)
				return
			}
			c.route = route
			c.session.Configure(&route.Options)
		})
	}
}

// Drain closes each client at the end of its transaction, from now on.
func (r *Relay) Drain() {
	r.draining.Store(true)
	for _, c := range r.allClients() {
		c.update(nil)
	}
}

// RefuseNewTransactions ends each client that begins one from now on. It reports whether the pools are still needed, for a
// transaction whose BEGIN was deferred.
func (r *Relay) RefuseNewTransactions() (deferred bool) {
	r.refusing.Store(true)
	return slices.ContainsFunc(r.allClients(), func(c *client) bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return !c.state.ended() && c.session.InDeferredBlock()
	})
}

// Kill ends the chosen clients, or all for nil, and returns their IDs.
func (r *Relay) Kill(reason *proto.Error, chosen func(stats.Socket) bool) (ids []uint64) {
	for _, c := range r.allClients() {
		if chosen == nil || chosen(c.row()) {
			ids = append(ids, c.id)
			c.update(func(e *event) { c.cutLocked(reason, e) })
		}
	}
	return ids
}

// Flush is for SUSPEND. It waits until each client has read what it was sent, and ends those that take longer than
// suspend_timeout.
func (r *Relay) Flush(ctx context.Context) error {
	limited, stop := wait.WithTimeout(ctx, r.pooler.Config().SuspendTimeout)
	defer stop()
	for _, c := range r.allClients() {
		c.conn.Flush()
		if drained := c.conn.Drained(); drained == nil || wait.For(limited, drained) {
			continue
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		c.fail(proto.Fatalf(proto.AdminShutdown, "suspend_timeout"))
	}
	return nil
}
