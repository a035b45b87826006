package relay

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"pooler/internal/client/cancelkey"
	"pooler/internal/client/login"
	"pooler/internal/netio"
	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/process/logging"
	"pooler/internal/process/panics"
	"pooler/internal/proto"
	"pooler/internal/server/registry"
	"pooler/internal/session"
)

// client is an application's connection, from its authentication on.
type client struct {
	relay  *Relay
	id     uint64
	origin login.Origin
	conn   *netio.Conn
	// since is in nanoseconds of Unix time, which is a third of a time.Time.
	since int64
	key   cancelkey.Entry

	// mu guards the rest.
	mu sync.Mutex
	// backend and state change only in setStateLocked.
	backend *Backend
	route   *registry.Route
	session session.Session
	// input has the bytes that the session has not consumed.
	input netio.Spool
	// changed is closed after the next event. It is nil unless a goroutine waits for that.
	changed chan struct{}
	times   times

	// queue is the pool that the client waits in, in stateWaiting.
	queue  *registry.Pool
	ticket pool.Ticket
	// lastSlot has the backend that the client had last, and prefers.
	lastSlot *pool.Slot
	// pinWait is nil unless its next request has found no room for a pin.
	pinWait *pinWait
	// router is nil unless its database routes reads.
	router *router
	// lingerTimer is nil until a backend first lingers with the client.
	lingerTimer *time.Timer

	state state
	// toldOfWait is set once it has had the notice of query_wait_notify.
	toldOfWait bool
	// readingEnded is set once its goroutine reads no more. Requests that came before a Terminate still run.
	readingEnded bool
	// subscribed is set once it has used its database's shared connection for LISTEN.
	subscribed bool
	// panicked is set if a panic has destroyed the session.
	panicked bool
	stack    stackState
	// frozen is set from stateFrozen on, until the client thaws. staysFor is the move that has left it behind.
	frozen   *frozenClient
	staysFor *move
}

func (r *Relay) newClient(id uint64, socket net.Conn, origin login.Origin, since time.Time) *client {
	c := &client{relay: r, id: id, origin: origin, since: since.UnixNano()}
	c.conn = r.senders.newConn(socket, c.id)
	c.ticket.Waiter = waiter{c}
	c.times.activeAt = pool.Now()
	return c
}

func (c *client) connectedAt() time.Time { return time.Unix(0, c.since) }

// listLocked lists the client if join succeeds. Both happen under the relay's lock, so that a reload or a shutdown sees
// every client that has joined before it.
func (c *client) listLocked(join func() (*registry.Route, error)) (err error) {
	r := c.relay
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.route, err = join(); err == nil {
		r.clients[c] = struct{}{}
	}
	return err
}

// StartClient takes an authenticated connection, and completes its login at once if that needs no backend. The caller's
// goroutine must then run serve, which returns when the client ends or gets another goroutine.
func (r *Relay) StartClient(from *login.Conn) (serve func(), err error) {
	from.Net.SetDeadline(time.Time{})
	c, startup := r.newClient(r.pooler.NextID(), from.Net, from.Origin, from.Since), from.Startup
	e := r.newEvent()
	defer r.endEvent(&e)
	// The lock is held until the greeting, or another event, such as a reload, could answer ahead of AuthenticationOk.
	c.mu.Lock()
	defer c.unlock(&e)
	err = c.listLocked(func() (*registry.Route, error) {
		return r.registry.Join(startup.Database, startup.User, from.Credential)
	})
	if err != nil {
		return nil, err
	}
	serve = c.serve // This is the result after a panic too.
	c.key = cancelkey.Entry{Owner: c.route.Owner, Target: c}
	r.keys.Add(&c.key, startup.Minor, c.route.Config.PeerID)
	keyData := proto.Append(nil, c.key.Message())
	if message := from.Config.LoginNotifyMessage; message != "" {
		keyData = proto.AppendNotice(keyData, message)
	}
	c.session.Start(&c.route.Options, from.Settings(), keyData)
	c.ticket.Name = c.loginNameLocked()
	c.input.Append(from.Handshake.Buffered())
	e.plan.ToClient.Copy(from.Handshake.Unsent())
	if parameters, ok := c.route.Home().Greetings.Current(c.session.Startup()); ok && c.session.MayGreet(e.plan) {
		c.session.Greet(parameters, e.plan)
		c.logLoginLocked()
	}
	c.advanceLocked(nil, &e)
	return serve, nil
}

// loginNameLocked returns the application_name that the client's share of a pool goes by.
func (c *client) loginNameLocked() string {
	return proto.CutName(c.session.Startup().Get(proto.ApplicationName))
}

func (c *client) logLoginLocked() {
	c.route.Home().Counters.Logins.Add(1)
	if c.route.Config.LogConnections {
		c.relay.pooler.Log.Info("client connected", append(c.fieldsLocked(), zap.String("tls", c.origin.TLS))...)
	}
}

func (c *client) logErrorLocked(reason string) {
	if c.route.Config.LogPoolerErrors {
		c.relay.pooler.Log.Warn("pooler error", append(c.fieldsLocked(), zap.String("reason", reason))...)
	}
}

func (c *client) fieldsLocked() []zap.Field {
	return c.origin.Fields(c.id, c.route.Home().Database, c.route.User)
}

// serve is the client's goroutine.
func (c *client) serve() {
	for {
		err := c.read()
		if c.replaceGoroutine(err) {
			return
		}
		if !c.awaitThaw() {
			_ = panics.Catch(c.relay.pooler.Log, func() { c.finish(err) }) // The client has ended either way.
			return
		}
	}
}

// read returns why reading has ended. It recovers from a panic outside the client's lock, such as one in TLS.
func (c *client) read() (err error) {
	defer func() {
		if value := recover(); value != nil {
			c.fail(panics.Report(c.relay.pooler.Log, value))
		}
	}()
	return c.conn.Serve(c)
}

// finish cleans up after the last read, which err has ended.
func (c *client) finish(err error) {
	c.update(func(e *event) {
		switch {
		case c.session.Terminates(c.input.Bytes()) && !c.session.LoggingIn():
			// The client ends when the session comes to its Terminate.
		case err == nil || errors.Is(err, io.EOF):
			c.endLocked("client unexpected eof", nil, e)
		default:
			c.endLocked("client connection lost: "+err.Error(), nil, e)
		}
	})
	c.mu.Lock()
	for !c.state.ended() {
		c.awaitChangeLocked(nil)
	}
	route, relayed := c.route, c.frozen != nil && c.frozen.relayed
	c.mu.Unlock()

	r := c.relay
	r.holders.collect(c, pool.Now())
	r.keys.Remove(c.key.Key)
	r.admitted.Add(-1)
	r.registry.Leave(route)
	r.mu.Lock()
	delete(r.clients, c)
	r.mu.Unlock()
	if !relayed {
		c.conn.Close(instance.CloseTimeout)
	}
	r.sweeper.GoroutineExited()
}

// fail ends the client with an error.
func (c *client) fail(err *proto.Error) { c.update(func(e *event) { c.failLocked(err, e) }) }

func (c *client) failLocked(err *proto.Error, e *event) { c.endLocked(err.Message, err, e) }

// endLocked stops the client, and tells it of err if that is not nil. advanceLocked must follow.
func (c *client) endLocked(reason string, err *proto.Error, e *event) {
	if c.state.ended() {
		return
	}
	c.leaveQueueLocked()
	if c.state == stateBatched {
		c.backend.batch.markCanceled(c, e.now)
	}
	if c.state == stateActive {
		c.setStateLocked(stateClosing, c.backend)
	} else {
		c.setStateLocked(stateClosed, nil)
	}
	// The log comes first, so that whoever sees the client's error finds the entry.
	if c.route.Config.LogDisconnections {
		c.relay.pooler.Log.Info("client disconnected", logging.Disconnect(c.fieldsLocked(), reason, c.connectedAt())...)
	}
	if err != nil {
		c.logErrorLocked(err.Message)
		c.relay.pooler.Failures.Count(err, false)
	}
	if err != nil && !c.session.MidResponse() {
		c.session.ConfirmTransaction(e.plan)
		e.plan.ToClient.Error(err)
	}
	c.conn.Send(e.plan.ToClient.Bytes())
	c.conn.Flush() // The process may be about to exit.
	e.plan.ToClient.Reset()
	if c.subscribed {
		c.route.Home().Unsubscribe(subscriber{c})
	}
	c.conn.Interrupt()
	c.session.Leave(e.plan)
}

// awaitChangeLocked gives up the lock until after the client's next event, or until other closes.
func (c *client) awaitChangeLocked(other <-chan struct{}) {
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	changed := c.changed
	c.mu.Unlock()
	select {
	case <-changed:
	case <-other:
	}
	c.mu.Lock()
}
