package pool

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
)

func TestTakePrefersTheGivenSlotThenTheTagThenTheMostRecent(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r, other := newTestPool(t, m, Limits{}), newTestPool(t, m, Limits{})
		s, foreign := r.hold(5), other.hold(1)[0]
		s[0].Tag, s[1].Tag, s[2].Tag, foreign.Tag = 7, 7, 7, 7
		release(append(s, foreign)...)
		equal(t, "preferred", r.take(s[0], 7), s[0])
		equal(t, "preferred but lent", r.take(s[0], 7), s[2])
		equal(t, "preferred with another tag", r.take(s[1], 9), s[4])
		equal(t, "preferred in another pool", r.take(foreign, 7), s[1])
		equal(t, "last", r.take(nil, 7), s[3])
		equal(t, "none left", r.take(nil, 0), nil)
	})
}

func TestWaitersAreServedInOrder(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Size: 1})
		equal(t, "exhausted with room", r.Exhausted(), false)
		s := r.hold(1)[0]
		equal(t, "exhausted", r.Exhausted(), true)
		first, leaver, last := r.ask(), r.ask(), r.ask()
		advance(time.Second)
		equal(t, "oldest wait", r.Snapshot().OldestWait, time.Second)
		equal(t, "left", r.Leave(&leaver.Ticket), true)
		equal(t, "first", s.Release(Now()), Waiter(first))
		equal(t, "idle since", s.IdleSince(), Now())
		equal(t, "left after the grant", r.Leave(&first.Ticket), false)
		equal(t, "jumped the queue", r.take(s, 0), nil)
		equal(t, "last", s.Release(Now()), Waiter(last))
		equal(t, "nobody", s.Release(Now()), nil)
		equal(t, "leaver's answer", leaver.answer(), answer{})
		r.expect(Snapshot{Idle: 1})
	})
}

func TestADeadConnectionFreesItsPlace(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Size: 1})
		s, c := r.hold(1)[0], r.ask()
		s.Gone()
		equal(t, "release after Gone", s.Release(Now()), nil)
		next := c.answer().slot
		release(next)
		next.Gone()
		equal(t, "dead idle slot", r.take(next, 0), nil)
		r.expect(Snapshot{})
	})
}

func TestWaitTimeoutIsPunctual(t *testing.T) {
	for _, timeout := range []time.Duration{ms, 70 * ms, 2 * time.Minute} {
		bubble(t, func(t *testing.T, m *Manager) {
			r := newTestPool(t, m, Limits{Size: 1, Queue: timingOut(timeout)})
			r.hold(1)
			for i := range 20 {
				advance(time.Duration(i) * 13 * ms)
				var e *WaitTimeout
				start := Now()
				equal(t, "is a WaitTimeout", errors.As((<-r.ask().answers).err, &e), true)
				equal(t, "waited", e.Waited, Now()-start)
				if e.Waited < timeout || e.Waited > timeout+minPollInterval {
					t.Fatalf("a timeout of %v fired after %v", timeout, e.Waited)
				}
			}
		})
	}
}

func TestReserveOpensOnlyAfterItsTimeout(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Size: 1, ReserveSize: 1, ReserveTimeout: time.Second})
		r.hold(1)
		advance(123 * ms)
		r.ask()
		r.ask()
		advance(999 * ms)
		r.expect(Snapshot{Active: 1, Waiting: 2})
		advance(minPollInterval)
		r.expect(Snapshot{Active: 2, Waiting: 1})
	})
}

func TestLifetimeRetiresOnlyUnusedConnections(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Lifetime: time.Minute})
		s := r.hold(3)
		release(s[0])
		advance(time.Minute - ms)
		r.expect(Snapshot{Idle: 1, Active: 2})
		advance(time.Second)
		r.expect(Snapshot{Active: 2})
		r.set(func() { r.dialTime = time.Hour })
		c := r.ask()
		release(s[1], s[2])
		equal(t, "a queue does not lose all at once", c.answer().slot, s[2])
		advance(expiryGap)
		release(s[2])
		equal(t, "expired", r.retiredFor(reasonLifetime), 3)
	})
}

func TestZeroLifetimeUsesEachConnectionOnce(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{})
		r.SetLimits(Limits{MinSize: 1})
		r.KeepWarm(true)
		advance(time.Minute)
		equal(t, "dials while unused", r.dialCount(), 1)
		release(r.hold(3)...)
		equal(t, "retired", r.retiredFor(reasonLifetime), 3)
	})
}

func TestIdleTimeoutSparesMinSizeWhileWarm(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Size: 5, MinSize: 2, IdleTimeout: time.Minute})
		r.expect(Snapshot{})
		r.KeepWarm(true)
		r.expect(Snapshot{Idle: 2})
		release(r.hold(5)...)
		advance(59 * time.Second)
		r.expect(Snapshot{Idle: 5})
		advance(2 * time.Second)
		r.expect(Snapshot{Idle: 2})
		r.KeepWarm(false)
		equal(t, "timed out", r.retiredFor(reasonIdle), 5)
	})
}

func TestResizingAppliesAtOnce(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Size: 4})
		s := r.hold(4)
		release(s[0])
		r.SetLimits(Limits{Size: 1, Lifetime: -1})
		r.expect(Snapshot{Active: 3})
		release(s[1:]...)
		r.expect(Snapshot{Idle: 1})
		r.ask()
		r.ask()
		r.expect(Snapshot{Active: 1, Waiting: 1})
		r.SetLimits(Limits{Size: 2, Lifetime: -1})
		r.expect(Snapshot{Active: 2})
	})
}

func TestPauseDrainsThePoolAndKeepsItsWaiters(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{})
		s := r.hold(2)
		release(s[0])
		r.Pause()
		equal(t, "exhausted", r.Exhausted(), true)
		r.ask()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		equal(t, "drained while in use", r.Drained(ctx), context.DeadlineExceeded)
		time.AfterFunc(time.Second, func() { release(s[1]) })
		equal(t, "drained", r.Drained(t.Context()), nil)
		r.expect(Snapshot{Waiting: 1})
		r.Resume()
		r.expect(Snapshot{Active: 1})
	})
}

func TestReconnectReplacesConnectionsAndDials(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{})
		old := r.hold(1)[0]
		r.set(func() { r.dialTime = time.Hour })
		c := r.ask()
		r.expect(Snapshot{Active: 1, Waiting: 1, Dialing: 1})
		r.set(func() { r.dialTime = 0 })
		r.Reconnect("host changed")
		equal(t, "new slot needs closing", c.answer().slot.CloseNeeded(), false)
		equal(t, "old slot needs closing", old.CloseNeeded(), true)
		release(old)
		equal(t, "retired", r.retiredFor("host changed"), 1)
	})
}

func TestClosingAnswersEveryWaiter(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Size: 1})
		s, c := r.hold(1)[0], r.ask()
		r.Close()
		equal(t, "queued before", c.answer().err, ErrClosed)
		equal(t, "queued after", r.ask().answer().err, ErrClosed)
		release(s)
		synctest.Wait()
		m.mu.Lock()
		defer m.mu.Unlock()
		equal(t, "left in the manager", len(m.pools)+len(m.groups), 0)
	})
}

// hotPath returns one query's use of a full pool, without and with a queue.
func hotPath(tb testing.TB, r *testPool, s *Slot) func() {
	c, now := newClient(), Now()
	return func() {
		if r.Wait(&c.Ticket, now) != nil || s.Release(now) == nil || s.Release(now) != nil || r.take(s, 0) != s {
			tb.Fatal("the slot did not pass through the queue and the idle list")
		}
	}
}

func TestHotPathNeitherAllocatesNorWakesTheManager(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Size: 1, Queue: timingOut(30 * ms), Lifetime: time.Hour, Database: Quota{"db", 1}})
		query := hotPath(t, r, r.hold(1)[0])
		synctest.Wait()
		m.mu.Lock() // a woken manager cannot hide it by planning its next poll
		defer m.mu.Unlock()
		due := r.plannedPoll()
		equal(t, "allocations", testing.AllocsPerRun(1000, query), 0)
		equal(t, "next poll", r.plannedPoll(), due)
	})
}

func BenchmarkHotPath(b *testing.B) {
	m := NewManager(zap.NewNop())
	defer m.Close()
	r := newTestPool(nil, m, Limits{Size: 1})
	query := hotPath(b, r, (<-r.ask().answers).slot)
	b.ReportAllocs()
	for b.Loop() {
		query()
	}
}
