package proxy

import (
	"errors"
	"time"

	"pooler/internal/pool"
	"pooler/internal/session"
)

// acquire links a backend, answers without one, or queues the client. It returns the bytes of data that it
// consumed, and whether the session can go on. The caller holds c.mu, as in the rest of this file.
func (c *client) acquire(data []byte, t *turn) (consumed int, progress bool) {
	if c.proxy.handover.Load().intercept(c) || c.signal(data) {
		return 0, false
	}
	g := c.route.group
	slot := g.pool.Take(c.prefer, c.session.Tag())
	if slot == nil {
		consumed = c.session.AckParseLocally(data, t.plan)
		if consumed > 0 || c.greetUnchecked(t) {
			return consumed, true
		}
		if c.clock.waitingAt == 0 {
			c.clock.waitingAt = t.now
		}
		c.seek(data)
		slot = g.pool.Wait(&c.ticket, t.now)
		if slot == nil {
			c.queue, c.toldOfWait = g, false
			return 0, false
		}
	}
	c.attach(slot, t)
	return 0, true
}

// greetUnchecked completes a login that would otherwise wait for another client. A fault in its startup parameters
// then shows at its first request.
func (c *client) greetUnchecked(t *turn) bool {
	if !c.session.LoggingIn() || !c.route.group.pool.Exhausted() {
		return false
	}
	parameters, ok := c.route.group.guessGreeting(c.session.Startup())
	if ok {
		c.session.Greet(parameters, t.plan)
		c.loggedIn()
	}
	return ok
}

// attach links the slot's backend, unless that is closing.
func (c *client) attach(slot *pool.Slot, t *turn) {
	s := slot.Conn.(*server)
	if !s.link(c) {
		return
	}
	dialledForThis := c.clock.waitingAt != 0 && s.state.Fresh()
	c.assigned(t)
	c.server = s
	c.session.Attach(s.state, !dialledForThis && t.now-slot.IdleSince() >= c.route.config.ServerCheckDelay, t.plan)
}

func (c *client) assigned(t *turn) {
	counters := &c.route.group.counters
	var waited time.Duration
	if c.clock.waitingAt != 0 {
		waited = t.now - c.clock.waitingAt
		add(&counters.WaitTime, int64(waited))
	}
	if !c.session.LoggingIn() {
		counters.Assignments.Add(1)
		counters.Waits.Observe(waited)
	}
	c.clock.waitingAt, c.clock.linkedAt, c.clock.replied = 0, t.now, 0
}

// release ends the link if nothing holds it. It reports whether the client may need another backend at once.
func (c *client) release(t *turn) (retry bool) {
	s := c.server
	if !c.session.Releasable() || s.cancels > 0 && !s.state.Lost() {
		if c.server.state.Lingering() && c.session.Activity() == session.Idle {
			c.limitLinger()
		}
		return false
	}
	c.clock.replied += t.plan.ToClient.Len()
	c.judge(t.now - c.clock.linkedAt)
	tag := c.session.Detach()
	c.server, c.prefer = nil, s.slot
	if s.state.CloseReason() != "" {
		s.abandon(s.state.CloseReason())
		return true
	}
	s.slot.Tag = tag
	s.unlink(t.now)
	if s.state.Used() {
		t.handOn(s.slot)
	} else {
		t.pass(s.slot, s.slot.Return(t.now))
	}
	return false
}

// limitLinger bounds the wait for a client's lastval.
func (c *client) limitLinger() {
	const patience = 50 * time.Millisecond
	if c.linger != nil {
		c.linger.Reset(patience)
		return
	}
	c.linger = time.AfterFunc(patience, func() {
		c.act(func(*turn) {
			if c.server != nil {
				c.server.state.StopLingering()
			}
		})
	})
}

// handOn returns a slot to its pool.
func (t *turn) handOn(slot *pool.Slot) { t.pass(slot, slot.Release(t.now)) }

func (t *turn) pass(slot *pool.Slot, waiter pool.Waiter) {
	if waiter != nil {
		t.next, t.slot = waiter.(*client), slot
	}
}

func (c *client) leaveQueue() {
	if c.queue != nil && c.queue.pool.Leave(&c.ticket) {
		c.queue, c.clock.waitingAt = nil, 0
	}
}

// Grant gives the waiting client a backend.
func (c *client) Grant(slot *pool.Slot) {
	t := c.proxy.newTurn()
	t.next, t.slot = c, slot
	c.proxy.endTurn(&t)
}

func (c *client) granted(slot *pool.Slot, t *turn) {
	c.mu.Lock()
	defer c.unlock(t)
	rerouted := c.queue != c.route.group
	c.queue = nil
	if rerouted || !c.session.NeedsBackend() {
		c.clock.waitingAt = 0
		t.handOn(slot)
		if !rerouted {
			return
		}
		// The pool changed under a reload. Asking again is left to another turn, since this one has a slot to pass on.
		go c.act(func(*turn) {})
		return
	}
	if !c.lead(slot, t) {
		c.attach(slot, t)
		c.advance(nil, t)
	}
}

// Refuse ends the client's wait.
func (c *client) Refuse(err error) {
	c.act(func(t *turn) {
		rerouted := c.queue != c.route.group && errors.Is(err, pool.ErrClosed)
		c.queue = nil
		if !rerouted && c.session.NeedsBackend() {
			c.fail(refusal(err), t)
		}
	})
}
