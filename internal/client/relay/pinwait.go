package relay

import (
	"time"

	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/server/registry"
)

// pinWait is a client's wait for room among its pool's pins. Outside a transaction it holds no backend meanwhile.
// When its turn comes it takes one as usual, and its request asks for the pin again.
type pinWait struct {
	client *client
	pool   *registry.Pool
	ticket pool.PinTicket
	timer  *time.Timer
}

// followPinWaitLocked makes the client wait for a pin for as long as its session says so.
func (c *client) followPinWaitLocked(e *event) {
	w := c.pinWait
	if w != nil && (!c.session.AwaitsPin() || c.state == stateFrozen || !c.state.linked() && !c.route.Has(w.pool)) {
		w.timer.Stop()
		w.pool.Backends.LeavePinQueue(&w.ticket)
		w, c.pinWait = nil, nil
	}
	if !c.session.AwaitsPin() || c.state == stateFrozen {
		return
	}
	if w == nil {
		w = c.newPinWaitLocked(e.now)
		c.pinWait = w
	}
	if c.state == stateIdle {
		c.setStateLocked(stateAwaitingPin, nil)
		c.times.waitingAt = e.now
	}
	if holdsBackend := c.session.AwaitsPinOnBackend(); holdsBackend || c.state == stateAwaitingPin {
		w.pool.Backends.AwaitPin(&w.ticket, holdsBackend)
	}
}

func (c *client) newPinWaitLocked(now pool.Instant) *pinWait {
	w := &pinWait{client: c, pool: c.route.Home()}
	if c.state.linked() {
		w.pool = c.backend.pool
	}
	w.ticket = pool.PinTicket{Wake: w.wake, Since: now, Name: c.ticket.Name}
	delay := CheckInterval
	if w.pool.Settings().MaxPinned == 0 {
		delay = 0
	}
	w.timer = time.AfterFunc(delay, func() { c.update(w.checkLocked) })
	return w
}

func (w *pinWait) wake() {
	w.client.update(func(*event) {
		if w.client.state == stateAwaitingPin {
			w.client.setStateLocked(stateIdle, nil)
		}
	})
}

// checkLocked refuses the request if the wait must end. A client that is getting a backend is left to its pool's timeout.
func (w *pinWait) checkLocked(e *event) {
	c := w.client
	if c.pinWait != w {
		return
	}
	w.timer.Reset(CheckInterval)
	if c.state != stateAwaitingPin && !c.session.AwaitsPinOnBackend() {
		return
	}
	var detail string
	switch {
	case w.pool.Settings().MaxPinned == 0:
		detail = "The pool allows none."
	case pool.Passed(w.ticket.Since, w.pool.Backends.WaitTimeoutOf(w.ticket.Name), e.now):
		detail = "None ended within query_wait_timeout."
	case w.pool.Backends.PinStarves(&w.ticket, e.now):
		detail = "This transaction cannot wait longer, because other clients need the pool's last server connection."
	default:
		return
	}
	err := proto.Errorf(proto.ConfigurationLimit, "too many pinned server connections (max_pinned_connections)").
		WithHint("This pool allows %d. See SHOW PINS. Raise pool_size or max_pinned_connections, or use transaction-level locks and ON COMMIT DROP.",
			w.pool.Backends.PinLimit())
	err.Detail = "The statement has not run, because it may need a server connection of its own. " + detail
	c.logErrorLocked(err.Message)
	c.leaveQueueLocked()
	c.session.Refuse(err)
}

// pinLimit is a pool's limit on pins, as the session of a backend's client uses it. It is a connstate.PinLimit.
type pinLimit struct{ backend *Backend }

func (l pinLimit) Reserve() bool {
	var ticket *pool.PinTicket
	if c := l.backend.linked(); c != nil && c.pinWait != nil && c.pinWait.pool == l.backend.pool {
		ticket = &c.pinWait.ticket
	}
	return l.backend.slot.Pin(ticket)
}

func (l pinLimit) Exceed() { l.backend.slot.ForcePin() }

func (l pinLimit) Release() { l.backend.slot.Unpin() }
