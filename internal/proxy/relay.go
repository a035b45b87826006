package proxy

import (
	"time"

	"go.uber.org/zap"

	"pooler/internal/netio"
	"pooler/internal/pool"
	"pooler/internal/session"
	"pooler/internal/session/connstate"
)

// maxStalledInput is how far a client may write ahead of a request that cannot be sent yet.
const maxStalledInput = 256 << 10

// maxUnread is how much of its earlier replies a client may leave unread and still be read from.
const maxUnread = 1 << 20

// turn is one goroutine's work on one client, under its lock.
type turn struct {
	plan *session.Plan
	now  pool.Instant

	// next has been given slot, and is served once the lock is dropped.
	next *client
	slot *pool.Slot
	// gathering has a convoy with only its leader, and is completed once the lock is dropped.
	gathering *server
}

func (p *Proxy) newTurn() turn { return turn{plan: p.plans.Get().(*session.Plan), now: pool.Now()} }

func (p *Proxy) endTurn(t *turn) {
	p.passOn(t)
	p.plans.Put(t.plan)
}

// passOn serves whoever got a backend in this turn. The caller holds no lock.
func (p *Proxy) passOn(t *turn) {
	for t.next != nil {
		c, slot := t.next, t.slot
		t.next = nil
		c.granted(slot, t)
		if s := t.gathering; s != nil {
			t.gathering = nil
			s.gather(t)
		}
	}
}

// act makes a change under the client's lock, and does what follows from it.
func (c *client) act(change func(*turn)) {
	t := c.proxy.newTurn()
	defer c.proxy.endTurn(&t)
	c.mu.Lock()
	defer c.unlock(&t)
	change(&t)
	c.advance(nil, &t)
}

// unlock ends a turn's hold on the client. It is deferred, so that a panic ends only this client and its backend.
func (c *client) unlock(t *turn) {
	if value := recover(); value != nil {
		c.proxy.logPanic(value)
		c.abort(t)
	}
	t.plan.Reset()
	if c.wake != nil {
		close(c.wake)
		c.wake = nil
	}
	c.mu.Unlock()
}

// abort drops a client whose session cannot be trusted even to leave.
func (c *client) abort(t *turn) {
	if s := c.server; s != nil {
		c.server = nil
		s.state.Detach()
		s.abandon("internal error")
	}
	t.plan.Reset()
	c.session = session.Session{}
	c.fail(internalError(), t)
}

// Receive takes the client's bytes.
func (c *client) Receive(data []byte) netio.Next {
	c.awaitResume()
	t := c.proxy.newTurn()
	next, congested := c.receive(data, &t)
	c.proxy.endTurn(&t)
	if congested {
		return c.awaitRoom()
	}
	return next
}

func (c *client) receive(data []byte, t *turn) (next netio.Next, congested bool) {
	c.mu.Lock()
	defer c.unlock(t)
	c.route.group.counters.Received.Add(int64(len(data)))
	c.clock.requestAt, c.clock.activeAt, c.lulled = t.now, t.now, false
	answered := c.advance(data, t)
	switch {
	case c.reason != "":
		return netio.Stop, false
	case c.input.Len() > 0 && !c.session.Stalled():
		next = netio.Again
	case answered || c.session.WillAnswer():
		next = netio.Wait
	default:
		next = netio.Again
	}
	_, congested = c.congestion()
	return next, congested
}

// congestion reports whether reading more would pile bytes up, and perhaps a channel that closes when that passes.
func (c *client) congestion() (<-chan struct{}, bool) {
	var drained <-chan struct{}
	if c.server != nil {
		drained = c.server.conn.Drained()
	}
	// While linked, the backend holds back its replies instead, so a client may write as far ahead as on a direct connection.
	if drained == nil && (c.server == nil || c.conn.Backlog() > maxUnread) {
		drained = c.conn.Drained()
	}
	return drained, drained != nil || c.session.Stalled() && c.input.Len() >= maxStalledInput
}

func (c *client) awaitRoom() netio.Next {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.reason == "" {
		drained, congested := c.congestion()
		if !congested || c.move != nil {
			return netio.Again
		}
		c.awaitChange(drained)
	}
	return netio.Stop
}

// advance offers the session the client's bytes, finds and frees backends, and writes what is planned. It reports
// whether it wrote to the client. The caller holds c.mu.
func (c *client) advance(data []byte, t *turn) (answered bool) {
	plan := t.plan
	data = c.input.Join(data)
	for again := true; again; {
		if c.move == nil {
			data = data[c.session.FromClient(data, plan):]
		}
		c.conclude(t)
		switch {
		case c.move != nil:
			again = false
		case c.server != nil:
			c.server.conn.Send(plan.ToServer.Bytes())
			plan.ToServer.Reset()
			again = c.release(t) && c.reason == ""
		case c.queue == nil && c.session.NeedsBackend():
			var consumed int
			consumed, again = c.acquire(data, t)
			data = data[consumed:]
		default:
			again = false
		}
	}
	c.clock.hold(c.holding(), t.now)
	if c.reason != "" {
		c.input.Reset()
		return false
	}
	if out := plan.ToClient.Bytes(); len(out) > 0 {
		c.conn.Send(out)
		c.route.group.counters.Sent.Add(int64(len(out)))
		c.clock.replied += len(out)
		answered = true
	}
	c.input.Keep(data)
	return answered
}

// conclude acts on the outcomes in the plan.
func (c *client) conclude(t *turn) {
	plan := t.plan
	if plan.Greeted {
		plan.Greeted = false
		c.route.group.learnGreeting(c.session.Startup(), c.session.Parameters())
		c.loggedIn()
	}
	if plan.AwaitPin {
		plan.AwaitPin = false
		time.AfterFunc(connstate.PinPause, func() { c.act(func(t *turn) { c.session.RetryPin(t.plan) }) })
	}
	if plan.Subscribe {
		plan.Subscribe = false
		c.subscribe()
	}
	if plan.ConnectQueryError != nil {
		c.proxy.log.Warn("connect_query failed", append(c.server.fields(), zap.String("reason", plan.ConnectQueryError.Message))...)
		plan.ConnectQueryError = nil
	}
	if plan.Duplicate != "" && c.route.config.LogPoolerErrors {
		c.proxy.log.Warn("pooler error", append(c.fields(), zap.String("reason", "prepared statement '"+plan.Duplicate+"' was already prepared"))...)
	}
	plan.Duplicate = ""
	if !c.pinned() {
		c.clock.pinnedAt = 0
	} else if c.clock.pinnedAt == 0 {
		c.clock.pinnedAt = t.now
	}
	c.clock.count(&c.route.group.counters, plan.Counts, c.session.Activity(), t.now)
	plan.Counts = session.Counts{}
	switch {
	case plan.Fatal != nil:
		c.fail(plan.Fatal, t)
	case plan.Terminated:
		c.end(reasonGoodbye, nil, t)
	case c.proxy.Draining() && !c.willMove() && c.session.AtBoundary():
		c.fail(shuttingDown(), t)
	}
}
