package pool

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestDialsAreParallelBoundedAndOnlyForUncoveredWaiters(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Size: 20})
		r.set(func() { r.dialTime = time.Second })
		for range 11 {
			r.ask()
		}
		r.expect(Snapshot{Waiting: 11, Dialing: 8})
		advance(time.Second)
		r.expect(Snapshot{Waiting: 3, Dialing: 3, Active: 8})
	})
}

func TestAClosingConnectionStillCounts(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Size: 1})
		r.set(func() { r.closeTime = time.Second })
		release(r.hold(1)...)
		r.Reconnect("")
		r.ask()
		r.expect(Snapshot{Waiting: 1, Closing: 1})
		advance(time.Second)
		r.expect(Snapshot{Active: 1})
	})
}

func TestTemporaryFailuresAreProbedUntilTheServerIsBack(t *testing.T) {
	for name, fail := range map[string]func(*testPool){
		"refused":       func(r *testPool) { r.err = errTemporary },
		"dies at start": func(r *testPool) { r.dieAtStart = true },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, m *Manager) {
				r := newTestPool(t, m, Limits{})
				r.set(func() { fail(r) })
				for range 20 {
					r.ask()
				}
				advance(time.Second)
				before := r.dialCount()
				advance(10 * maxBackoff)
				equal(t, "probes", r.dialCount()-before, 10)
				r.set(func() { r.err, r.dieAtStart = nil, false })
				advance(250 * ms)
				r.expect(Snapshot{Active: 20})
			})
		})
	}
}

func TestATimedOutDialIsRetriedAndNamedInTheWaitTimeout(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{ConnectTimeout: time.Second, Queue: timingOut(2500 * ms)})
		r.set(func() { r.dialTime = time.Hour })
		var e *WaitTimeout
		equal(t, "is a WaitTimeout", errors.As((<-r.ask().answers).err, &e), true)
		equal(t, "cause", e.LastDialError, context.DeadlineExceeded)
		equal(t, "dials", r.dialCount(), 3)
	})
}

func TestAPermanentFailureRefusesWaitersAtOnce(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{})
		r.set(func() { r.err = errPermanent })
		equal(t, "refusal", r.ask().answer().err, errPermanent)
		r.set(func() { r.err = nil })
		r.ask()
		advance(minBackoff)
		r.expect(Snapshot{Active: 1})
	})
}

func TestAPermanentFailureSparesAQueueThatStillMoves(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{})
		s := r.hold(1)[0]
		r.set(func() { r.err = errPermanent })
		for range 10 {
			c := r.ask()
			advance(500 * ms)
			release(s)
			equal(t, "answer", c.answer(), answer{slot: s})
		}
		c := r.ask()
		advance(stallTimeout + maxBackoff)
		equal(t, "once the queue stands still", c.answer().err, errPermanent)
	})
}

func TestCloseNeededBackendsDoNotHoldBackAPermanentFailure(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{})
		r.hold(1)
		r.Reconnect("")
		r.set(func() { r.err = errPermanent })
		equal(t, "refusal", r.ask().answer().err, errPermanent)
		equal(t, "dials", r.dialCount(), 2)
	})
}

func TestMinSizeDialsBackOffForLongerButDoNotDelayAWaiter(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{MinSize: 1})
		r.set(func() { r.err = errPermanent })
		r.KeepWarm(true)
		advance(3*minSizeBackoff + minSizeBackoff/2)
		equal(t, "dials", r.dialCount(), 4)
		r.set(func() { r.err = nil })
		r.ask()
		r.expect(Snapshot{Active: 1})
	})
}
