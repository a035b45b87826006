package relay

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"pooler/internal/netio"
	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/process/panics"
	"pooler/internal/session"
)

// event is one goroutine's handling of something that has happened to a client: bytes, a backend or a timeout.
type event struct {
	plan *session.Plan
	now  pool.Instant
	// next has been granted slot, and is served once the present client's lock is dropped.
	next *client
	slot *pool.Slot
	// newBatch has only its first request, and is filled once that client's lock is dropped.
	newBatch *batch
}

func (r *Relay) newEvent() event { return event{plan: r.plans.Get().(*session.Plan), now: pool.Now()} }

func (r *Relay) endEvent(e *event) {
	e.serveNext()
	r.plans.Put(e.plan)
}

// grantLater notes the waiter, if any, to which the pool has passed a slot.
func (e *event) grantLater(slot *pool.Slot, next pool.Waiter) {
	switch {
	case next == nil:
	case e.next != nil:
		go next.Grant(slot) // One event seldom frees two backends.
	default:
		e.next, e.slot = next.(waiter).client, slot
	}
}

// serveNext serves whoever has got a backend in this event. No lock may be held.
func (e *event) serveNext() {
	for e.next != nil {
		next, slot := waiter{e.next}, e.slot
		e.next = nil
		next.take(slot, e)
		if b := e.newBatch; b != nil {
			e.newBatch = nil
			b.fill(e)
		}
	}
}

// update makes a change, if there is one, under the client's lock, and does what follows from it.
func (c *client) update(change func(*event)) {
	e := c.relay.newEvent()
	defer c.relay.endEvent(&e)
	c.mu.Lock()
	defer c.unlock(&e)
	if change != nil {
		change(&e)
	}
	c.advanceLocked(nil, &e)
}

// unlock ends an event's hold on the client. It must be deferred, so that a panic ends only this client and its backend.
func (c *client) unlock(e *event) {
	if value := recover(); value != nil {
		err := panics.Report(c.relay.pooler.Log, value)
		// The session cannot be trusted even to leave, so it is replaced.
		if b := c.backend; c.state.linked() {
			c.unlinkLocked()
			b.protocol.Detach()
			b.abandon("internal error")
		}
		e.plan.Reset()
		c.session = session.Session{}
		c.panicked = true
		c.failLocked(err, e)
	}
	e.plan.Reset()
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
	c.mu.Unlock()
}

// advanceLocked offers the session the client's bytes, finds and frees backends, and writes what is planned. It reports
// whether it wrote to the client.
func (c *client) advanceLocked(data []byte, e *event) (answered bool) {
	plan := e.plan
	if plan.Unread != nil || plan.Fallback != 0 {
		c.takeBackLocked(e)
	}
	data = c.input.Join(data)
	for again := true; again; {
		if c.state != stateFrozen {
			data = c.consumeLocked(data, c.session.FromClient(data, plan))
		}
		c.applyPlanLocked(e)
		switch {
		case c.state.linked():
			plan.ToServer.SendTo(c.backend.out)
			plan.ToServer.Reset()
			again = c.releaseLocked(e) && c.state == stateIdle || c.router != nil && c.router.routeInBlock(data, e)
		case c.state == stateIdle && c.session.NeedsBackend():
			var consumed int
			consumed, again = c.acquireLocked(data, e)
			data = c.consumeLocked(data, consumed)
		default:
			again = false
		}
	}
	if c.pinWait != nil || c.session.AwaitsPin() {
		c.followPinWaitLocked(e)
	}
	if !c.state.waits() {
		c.times.waitingAt = 0
	}
	c.times.hold(c.holdingLocked(), e.now)
	if c.state.ended() {
		c.input.Reset()
		return false
	}
	if out := plan.ToClient.Bytes(); len(out) > 0 {
		c.conn.Send(out)
		c.route.Home().Counters.Sent.Add(int64(len(out)))
		c.times.replied = uint32(min(int(c.times.replied)+len(out), shortReply))
		answered = true
	}
	c.input.Keep(data)
	if len(data) > netio.LargeSize {
		c.input.Expect(c.session.Incomplete(c.input.Bytes()))
	}
	return answered
}

// consumeLocked returns what is left of data.
func (c *client) consumeLocked(data []byte, consumed int) []byte {
	if consumed > 0 {
		c.forgetRouteLocked()
	}
	return data[consumed:]
}

// takeBackLocked puts the bytes of a request that has not run before the client's others.
func (c *client) takeBackLocked(e *event) {
	unread := slices.Concat(e.plan.Unread, c.input.Bytes())
	c.input.Reset()
	c.input.Append(unread)
	if e.plan.Fallback != 0 {
		c.router.fellBack(e.plan.Fallback, e.now)
	}
	e.plan.Unread, e.plan.Fallback = nil, 0
}

// applyPlanLocked does all that the plan asks for, except the writes.
func (c *client) applyPlanLocked(e *event) {
	plan, home := e.plan, c.route.Home()
	if plan.Greeted {
		plan.Greeted = false
		c.learnGreetingLocked()
		c.logLoginLocked()
	}
	if plan.Promoted {
		plan.Promoted = false
		home.Greetings.LearnPromotion()
	}
	if plan.RetryAfter != 0 {
		time.AfterFunc(plan.RetryAfter, func() { c.update(func(e *event) { c.session.Retry(e.plan) }) })
		plan.RetryAfter = 0
	}
	if plan.Subscribe {
		plan.Subscribe = false
		subscriber{c}.subscribeLocked(c.session.Channels(), "")
	}
	for _, name := range plan.NeedsDatabases {
		c.relay.registry.CloseIdleOf(name)
	}
	plan.NeedsDatabases = nil
	if err := plan.ConnectQueryError; err != nil {
		plan.ConnectQueryError = nil
		c.relay.pooler.Log.Warn("connect_query failed", append(c.backend.fields(), zap.String("reason", err.Message))...)
	}
	if err := plan.ProbeError; err != nil {
		plan.ProbeError = nil
		c.relay.pooler.Log.Warn("cannot read all of a connection's state", append(c.fieldsLocked(), zap.String("reason", err.Message))...)
	}
	if name := plan.Duplicate; name != "" {
		plan.Duplicate = ""
		c.logErrorLocked("prepared statement '" + name + "' was already prepared")
	}
	if !c.pinnedLocked() {
		c.times.pinnedAt = 0
	} else if c.times.pinnedAt == 0 {
		c.times.pinnedAt = e.now
	}
	activity := c.session.Activity()
	if c.state.linked() {
		c.meterLocked(c.backend, activity, e)
	}
	c.times.count(&home.Counters, plan.Counts, activity, e.now)
	plan.Counts = session.Counts{}
	switch {
	case plan.Fatal != nil:
		c.failLocked(plan.Fatal, e)
	case plan.Terminated:
		c.endLocked("client close request", nil, e)
	case c.dismissed() && !c.willMoveLocked() && c.session.AtBoundary():
		c.failLocked(instance.ShuttingDown(), e)
	}
}
