package relay

import (
	"time"

	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/session"
)

// acquireLocked links a backend, answers without one, or queues the idle client. It returns the bytes of data that it
// consumed, and whether the session can go on.
func (c *client) acquireLocked(data []byte, e *event) (consumed int, again bool) {
	// A busy client might never be found idle, so a takeover freezes it here.
	if m := c.relay.move.Load(); m != nil && c.freezeLocked(m) {
		m.frozen()
		return 0, false
	}
	if call := c.session.ReadSignalCall(data); call != nil {
		if served, again := c.serveSignalCallLocked(call); served {
			return 0, again
		}
	}
	if c.relay.refusing.Load() && !c.session.InDeferredBlock() {
		c.failLocked(instance.ShuttingDown(), e)
		return 0, false
	}
	control := c.session.ReadControl(data)
	if control.Size > 0 && c.answersItselfLocked(control) {
		c.session.AnswerControl(control, data, e.plan)
		return control.Size, true
	}
	picked := c.pickLocked(data, e)
	if picked == nil {
		return 0, false
	}
	slot := picked.Backends.Take(&c.ticket, c.lastSlot, c.session.Tag(), e.now)
	if slot == nil {
		// Drivers take a failed BEGIN for a broken connection, so it is the next statement that may be shed.
		if control.Size > 0 && c.route.Sheds {
			c.session.AnswerControl(control, data, e.plan)
			return control.Size, true
		}
		if consumed := c.session.AckParseLocally(data, e.plan); consumed > 0 || c.greetUncheckedLocked(picked, e) {
			return consumed, true
		}
		if c.times.waitingAt == 0 {
			c.times.waitingAt = e.now
		}
		c.ticket.BatchKey, c.ticket.NeverShed = c.batchKeyLocked(data, picked), !c.session.MayShed()
		slot = picked.Backends.Wait(&c.ticket, c.times.waitingAt)
	}
	if slot == nil {
		c.setStateLocked(stateWaiting, nil)
		c.queue, c.toldOfWait = picked, false
		c.limitLoginWaitLocked(e.now)
		if picked.IsStandby() {
			c.router.watchQueue()
		}
		return 0, false
	}
	c.attachLocked(slot, e)
	return 0, true
}

// answersItselfLocked reports whether a BEGIN is to be deferred. While the pins are all taken, any transaction may have to
// wait for one, and should hold no backend meanwhile. The first statement of a read-only one decides where that runs.
func (c *client) answersItselfLocked(control session.LocalControl) bool {
	return !control.Begins() || c.route.Config.DeferBegin && !control.Unsynced ||
		c.route.Hosts != nil && c.session.DeclaresReadOnly(control.Modes) || c.route.Home().Backends.PinsAreFull()
}

// attachLocked links the slot's backend, unless that is closing.
func (c *client) attachLocked(slot *pool.Slot, e *event) {
	b := slot.Conn.(*Backend)
	if c.router != nil && !c.router.mayUse(b) {
		e.grantLater(slot, slot.Return(e.now))
		return
	}
	if !b.link(c) {
		return
	}
	c.setStateLocked(stateActive, b)
	needsCheck := c.backendNeedsCheckLocked(b, e.now)
	waited := c.times.assigned(&b.pool.Home().Counters, &c.ticket, c.session.LoggingIn(), e.now)
	if c.session.LoggingIn() {
		waited = 0
	}
	b.meter.Start(&c.relay.pooler.Queries, b.pool.Database, waited, e.now)
	b.protocol.ClientPID = c.key.PID
	c.session.Attach(b.protocol, needsCheck, e.plan)
	if c.router != nil {
		c.router.attached(b)
	}
}

// backendNeedsCheckLocked spares a backend that has just been dialed for this request, or for the login straight before it.
func (c *client) backendNeedsCheckLocked(b *Backend, now pool.Instant) bool {
	const straightAfter = 100 * time.Millisecond
	idle := now - b.slot.IdleSince()
	dialed := c.times.waitingAt != 0 && b.protocol.Fresh() || b.dialedForLogin == c.id && idle < straightAfter
	b.dialedForLogin = 0
	if dialed && c.session.LoggingIn() {
		b.dialedForLogin = c.id
	}
	return !dialed && idle >= c.route.Config.ServerCheckDelay
}

// releaseLocked ends the link if nothing holds it. It reports whether the client may need another backend at once.
func (c *client) releaseLocked(e *event) (retry bool) {
	b := c.backend
	if !c.session.Releasable() || b.cancels > 0 && !b.protocol.Lost() {
		if b.protocol.Lingering() && c.session.Activity() == session.Idle {
			c.limitLingerLocked()
		}
		return false
	}
	c.recordLatencyLocked(e.now-c.times.linkedAt, e)
	c.stopMeterLocked(b, e.now)
	sent := c.session.HasSent()
	tag := c.session.Detach()
	c.unlinkLocked()
	c.lastSlot = b.slot
	if reason := b.protocol.CloseReason(); reason != "" {
		b.abandon(reason)
		if !sent {
			c.times.waitAgain(&c.ticket)
		}
		return true
	}
	b.slot.Tag = tag
	b.release(e)
	// A request that the link has not taken still needs a route.
	return c.router != nil && c.session.Stalled()
}

// limitLingerLocked bounds a backend's wait for the client's lastval.
func (c *client) limitLingerLocked() {
	const timeout = 50 * time.Millisecond
	if c.lingerTimer != nil {
		c.lingerTimer.Reset(timeout)
		return
	}
	c.lingerTimer = time.AfterFunc(timeout, func() {
		c.update(func(*event) {
			if c.state.linked() {
				c.backend.protocol.StopLingering()
			}
		})
	})
}

func (c *client) pinnedLocked() bool { return c.state.linked() && c.backend.protocol.Pinned() }

// leaveQueueLocked makes a waiting client idle, unless the pool's answer is on its way.
func (c *client) leaveQueueLocked() {
	if c.state == stateAwaitingStandby {
		c.router.wait = nil
	}
	if c.state == stateAwaitingPin || c.state == stateAwaitingStandby || c.state == stateWaiting && c.queue.Backends.Leave(&c.ticket) {
		c.setStateLocked(stateIdle, nil)
		c.times.waitingAt = 0
	}
}
