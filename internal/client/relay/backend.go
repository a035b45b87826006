package relay

import (
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"pooler/internal/netio"
	"pooler/internal/observe/queries"
	"pooler/internal/pool"
	"pooler/internal/process/logging"
	"pooler/internal/process/panics"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/registry"
	"pooler/internal/server/topology"
	"pooler/internal/server/wal"
	"pooler/internal/session"
)

// Backend is one pooled server connection.
type Backend struct {
	relay    *Relay
	pool     *registry.Pool
	id       uint64
	login    *backend.Conn
	endpoint topology.Endpoint
	// standby is nil on a primary.
	standby *wal.Host
	conn    *netio.Conn
	// out is the only way to write to conn.
	out   *netio.Writer
	since time.Time
	slot  *pool.Slot
	// input has the bytes that no session has consumed. The backend's goroutine owns it.
	input netio.Spool
	// signal is what the rest of that waits for, or nil.
	signal *session.SignalRequest
	// closeReason is set once, when the backend is told to close.
	closeReason atomic.Pointer[string]
	batch       batch

	// The linked client's lock guards these. Once the backend is closing and unlinked, its goroutine owns them.
	protocol *session.Backend
	meter    queries.Meter
	// cancels counts the linked client's cancel requests that are on their way.
	cancels int
	// dialedForLogin is the ID of the client whose login has waited for it, until the next link. Otherwise it is 0.
	dialedForLogin uint64

	// mu guards the rest.
	mu     sync.Mutex
	client *client
	// closing is set once the backend takes no further client.
	closing bool
	// releasedAt is when it was last released, with so many statements in its cache.
	releasedAt pool.Instant
	statements int
}

// NewBackend is a registry.NewBackend.
func (r *Relay) NewBackend(p *registry.Pool, login *backend.Conn, at topology.Endpoint, standby *wal.Host) pool.Conn {
	b := &Backend{
		relay: r, pool: p, id: r.pooler.NextID(), login: login, endpoint: at, standby: standby, since: time.Now(),
	}
	b.conn = r.senders.newConn(login.Net, b.id)
	b.out = netio.NewWriter(b.conn)
	b.protocol = session.NewBackend(login.PID, login.Parameters, p.ConnectQuery(), pinLimit{b})
	b.protocol.LoginEpoch = p.LoginEpoch()
	b.batch.backend = b
	if standby != nil {
		b.protocol.MarkStandby()
	}
	return b
}

// Start begins reading.
func (b *Backend) Start(slot *pool.Slot) {
	b.slot, b.releasedAt = slot, pool.Now()
	// Only the goroutine closes the connection, so it must start even after a panic.
	defer func() { go b.run() }()
	r := b.relay
	r.mu.Lock()
	r.backends[b] = struct{}{}
	r.mu.Unlock()
	if r.pooler.Config().LogConnections {
		r.pooler.Log.Info("server connected", append(b.fields(), zap.String("from", logging.Address(b.login.Net.LocalAddr())))...)
	}
	if count, size := int(b.pool.Connected.Add(1)), b.pool.Settings().Size; size > 0 && count > size {
		r.pooler.Log.Warn("taking connection from reserve_pool", b.fields()...)
	}
	b.pool.Greetings.LearnPlain(b.protocol.Parameters())
	b.checkHost()
}

// Retire makes the backend's goroutine close it. The first reason stands.
func (b *Backend) Retire(reason string) {
	if b.closeReason.CompareAndSwap(nil, &reason) {
		b.conn.Interrupt()
	}
}

func (b *Backend) link(c *client) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closing {
		b.client = c
	}
	return !b.closing
}

// release unlinks the backend, and returns it to its pool.
func (b *Backend) release(e *event) {
	b.mu.Lock()
	b.client, b.releasedAt, b.statements = nil, e.now, b.protocol.Statements()
	b.mu.Unlock()
	if b.protocol.Used() {
		e.grantLater(b.slot, b.slot.Release(e.now))
	} else {
		e.grantLater(b.slot, b.slot.Return(e.now))
	}
}

// abandon unlinks the backend, and closes it.
func (b *Backend) abandon(reason string) {
	b.Retire(reason)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.client, b.closing = nil, true
}

func (b *Backend) linked() *client {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.client
}

// lockClient locks and returns the linked client. If there is none, the backend takes no other.
func (b *Backend) lockClient() *client {
	for {
		b.mu.Lock()
		c := b.client
		b.closing = b.closing || c == nil
		b.mu.Unlock()
		if c == nil {
			return nil
		}
		c.mu.Lock()
		if c.linkedToLocked(b) {
			return c
		}
		c.mu.Unlock()
	}
}

// run is the backend's goroutine. It frees the slot once the server has let the backend go, so that the next one is
// not one too many.
func (b *Backend) run() {
	r := b.relay
	var ended error
	if err := panics.Catch(r.pooler.Log, func() { ended = b.conn.Serve(b) }); err != nil {
		ended = err
	}
	_ = panics.Catch(r.pooler.Log, func() { b.close(ended) }) // The socket is closed either way.
	b.conn.Close(0)
	r.mu.Lock()
	delete(r.backends, b)
	r.mu.Unlock()
	b.pool.Connected.Add(-1)
	b.slot.Gone()
}

// Receive takes the backend's bytes.
func (b *Backend) Receive(data []byte) netio.Next {
	data = b.input.Join(data)
	var consumed int
	var next netio.Next
	var slow *client
	if b.batch.running.Load() {
		consumed, next = b.batch.receive(data)
	} else {
		consumed, next, slow = b.receive(data)
	}
	for b.signal != nil {
		b.serveSignal()
		var more int
		more, next, slow = b.receive(data[consumed:])
		consumed += more
	}
	b.input.Keep(data[consumed:])
	if slow != nil {
		// No more is read until the client has read what it was sent.
		slow.waitWhile(func() (<-chan struct{}, bool) {
			drained := slow.conn.Drained()
			return drained, drained != nil && slow.linkedToLocked(b)
		})
	}
	return next
}

func (b *Backend) receive(data []byte) (consumed int, next netio.Next, slow *client) {
	e := b.relay.newEvent()
	defer b.relay.endEvent(&e)
	c := b.lockClient()
	if c == nil {
		b.closeReason.CompareAndSwap(nil, new("the server spoke while idle: "+session.Unsolicited(data)))
		return 0, netio.Stop, nil
	}
	defer c.unlock(&e)
	c.times.activeAt = e.now
	consumed = c.session.FromServer(data, e.plan)
	b.signal = e.plan.Signal
	complete := b.protocol.AwaitsRequest()
	c.advanceLocked(nil, &e)
	if c.linkedToLocked(b) && c.conn.Drained() != nil {
		slow = c
	}
	if complete {
		return consumed, netio.Wait, slow
	}
	return consumed, netio.Again, slow
}

// failClient tells the linked client, if there is one, that the backend cannot go on.
func (b *Backend) failClient(err *proto.Error) {
	e := b.relay.newEvent()
	defer b.relay.endEvent(&e)
	if c := b.lockClient(); c != nil {
		defer c.unlock(&e)
		c.session.BackendFailed(err, e.plan)
		c.advanceLocked(nil, &e)
	}
}

// checkHost lets go of the backend if its database no longer leads to its host.
func (b *Backend) checkHost() {
	reason := b.pool.CloseReason(b.endpoint)
	if reason == "" && b.standby != nil && b.standby.Ended() {
		reason = registry.StandbyUnwatched
	}
	if reason == "" {
		return
	}
	b.slot.MarkCloseNeeded(reason)
	b.pool.Greetings.Expire()
	// A primary that has been superseded is left even in the middle of a transaction.
	if reason == topology.Superseded {
		err := proto.Fatalf(proto.ConnectionFailure, "the connection to the server was closed: %s", reason).
			WithHint("Connect again. If a commit was under way, check whether it took effect.")
		b.failClient(err)
		b.Retire(err.Message)
	}
	if reason == topology.Silent && b.standby != nil {
		b.leaveSilentStandby()
	}
	// Such a host may never confirm the close, and the pool needs the place for another.
	if b.closeReason.Load() != nil && (reason == topology.Superseded || reason == topology.Silent) {
		b.conn.Interrupt()
	}
}

// leaveSilentStandby sends a read to the primary, if its client would lose nothing by that.
func (b *Backend) leaveSilentStandby() {
	if c := b.linked(); c != nil {
		c.update(func(e *event) {
			if c.linkedToLocked(b) && c.session.SurvivesStandby() {
				c.session.BackendFailed(proto.Fatalf(proto.ConnectionFailure, silent), e.plan)
			}
		})
	}
}

func (b *Backend) fields() []zap.Field {
	return append(b.pool.Fields(), zap.Uint64("id", b.id), zap.String("server", logging.Address(b.login.Net.RemoteAddr())), zap.Uint32("pid", b.login.PID))
}
