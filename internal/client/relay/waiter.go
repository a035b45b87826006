package relay

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/server/registry"
)

// waiter is a client as its pool sees it.
type waiter struct{ *client }

// Grant gives the client a backend.
func (w waiter) Grant(slot *pool.Slot) {
	e := w.relay.newEvent()
	e.grantLater(slot, w)
	w.relay.endEvent(&e)
}

// Refuse ends the wait. A pool that a reload has dropped refuses its waiters, and they ask their new one.
func (w waiter) Refuse(err error) {
	w.update(func(e *event) {
		if w.state != stateWaiting {
			return
		}
		w.setStateLocked(stateIdle, nil)
		shed, isShed := errors.AsType[*pool.Shed](err)
		switch {
		case !w.session.NeedsBackend(), !w.route.Has(w.queue) && errors.Is(err, pool.ErrClosed):
		case isShed:
			w.shedLocked(shed, e.now)
		case w.queue.IsStandby() && !errors.As(err, new(*pool.WaitTimeout)):
			w.router.stays = stats.ReasonNoStandby
		default:
			failure := registry.WaitError(err)
			w.countUnservedLocked(failure, e.now)
			w.failLocked(failure, e)
		}
	})
}

// shedLocked fails the request, and keeps the client. A flood is logged once, or the log would add to the overload.
func (w waiter) shedLocked(shed *pool.Shed, now pool.Instant) {
	if shed.First {
		w.relay.pooler.Log.Warn("an application is overloaded, so its stale requests are shed", append(w.queue.Fields(),
			zap.String("application", shed.Application), zap.Duration("queue_delay_target", shed.Rule.DelayTarget))...)
	}
	err := proto.Errorf(proto.InsufficientResources, "request shed: the pool is overloaded, and the request did not run (queue_delay_target)").
		WithHint("It is safe to send it again on this connection, after a pause.")
	err.Detail = "It waited " + shed.Waited.Round(time.Millisecond).String() + " for a server connection. The target is " + shed.Rule.DelayTarget.String() + "."
	w.countUnservedLocked(err, now)
	w.times.waitingAt = 0
	w.session.Shed(err, w.input.Bytes())
}

func (w waiter) take(slot *pool.Slot, e *event) {
	w.mu.Lock()
	defer w.unlock(e)
	if w.state == stateWaiting {
		w.setStateLocked(stateIdle, nil)
	}
	b, rerouted := slot.Conn.(*Backend), !w.route.Has(w.queue)
	switch {
	case w.state != stateIdle || rerouted || !w.session.NeedsBackend():
		e.grantLater(slot, slot.Release(e.now))
		if rerouted {
			// Another event asks the new pool, since this one has a slot to pass on.
			go w.update(nil)
		} else {
			w.times.waitingAt = 0
		}
	case w.ticket.BatchKey != 0 && e.now-slot.IdleSince() < w.route.Config.ServerCheckDelay && b.batch.beginLocked(w.client, e):
		e.newBatch = &b.batch
	default:
		w.attachLocked(slot, e)
		w.advanceLocked(nil, e)
	}
}
