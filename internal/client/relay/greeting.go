package relay

import (
	"time"

	"pooler/internal/pool"
	"pooler/internal/server/registry"
	"pooler/internal/sql/settings"
)

// A login that the pool has no current greeting for takes a backend, to ask. If none is to be had, it completes with what
// was last known. A fault in its startup parameters, or a role that may no longer log in, then shows at its first request.

// maxLoginWait is how long such a login waits in a queue that moves.
const maxLoginWait = 2 * time.Second

// learnGreetingLocked keeps what the linked backend has told a login, unless the next backend may be at another server.
func (c *client) learnGreetingLocked() {
	if c.state.linked() && !c.backend.slot.CloseNeeded() {
		c.route.Home().Greetings.Learn(c.session.Startup(), c.session.Parameters())
	}
}

// lastGreetingLocked returns the best that is known without a backend. It guesses only if the login would otherwise
// depend on another client.
func (c *client) lastGreetingLocked(p *registry.Pool) (settings.Values, bool) {
	parameters, ok := p.Greetings.Last(c.session.Startup())
	if !ok && p.Backends.Exhausted() {
		return p.Greetings.Guess(c.session.Startup())
	}
	return parameters, ok
}

// greetUncheckedLocked completes a login that would otherwise wait for another client.
func (c *client) greetUncheckedLocked(p *registry.Pool, e *event) bool {
	if !c.session.LoggingIn() || !p.Backends.Exhausted() {
		return false
	}
	if p.Greetings.WorthWaiting(c.session.Startup()) && p.Backends.AnswersSoon(e.now, e.now) {
		return false
	}
	return c.greetFromMemoryLocked(p, e)
}

func (c *client) greetFromMemoryLocked(p *registry.Pool, e *event) bool {
	parameters, ok := c.lastGreetingLocked(p)
	if ok {
		c.session.Greet(parameters, e.plan)
		c.logLoginLocked()
	}
	return ok
}

// limitLoginWaitLocked looks at a queued login more often than the janitor does. The login may be blocking the very
// thread whose other connections hold the backends.
func (c *client) limitLoginWaitLocked(now pool.Instant) {
	const interval = 50 * time.Millisecond
	if c.state != stateWaiting || !c.session.LoggingIn() || now-c.times.waitingAt >= maxLoginWait {
		return
	}
	time.AfterFunc(interval, func() {
		c.update(func(e *event) {
			if c.loginIsSlowLocked(e.now) {
				c.greetSlowLocked(e)
			}
			c.limitLoginWaitLocked(e.now)
		})
	})
}

// loginIsSlowLocked reports whether a queued login should stop waiting for a backend, and can.
func (c *client) loginIsSlowLocked(now pool.Instant) bool {
	if c.state != stateWaiting || !c.session.LoggingIn() {
		return false
	}
	if now-c.times.waitingAt < maxLoginWait && c.queue.Backends.AnswersSoon(c.times.waitingAt, now) {
		return false
	}
	_, ok := c.lastGreetingLocked(c.queue)
	return ok
}

// greetSlowLocked completes such a login, so that a pause or an outage holds up only queries.
func (c *client) greetSlowLocked(e *event) {
	if c.greetFromMemoryLocked(c.queue, e) {
		c.queue.Greetings.WaitedInVain()
		c.leaveQueueLocked()
	}
}
