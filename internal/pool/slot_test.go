package pool

import (
	"testing"
	"time"
)

func TestRoundRobinLendsTheLeastRecentlyUsedWhateverIsPreferred(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{RoundRobin: true})
		slots := r.hold(3)
		release(slots...)
		last := slots[2]
		for i := range 6 {
			last = r.take(last, 0)
			equal(t, "slot taken", last, slots[i%3])
			release(last)
		}
		equal(t, "slot of a borrower that would have waited", r.hold(1)[0], slots[0])
	})
}

func TestMaxBackoffOnlyShortensThePauseBetweenFailedDials(t *testing.T) {
	for limit, pause := range map[time.Duration]time.Duration{10 * ms: 10 * ms, 50 * ms: 50 * ms, 0: maxBackoff, time.Minute: maxBackoff} {
		bubble(t, func(t *testing.T, m *Manager) {
			r := newTestPool(t, m, Limits{MaxBackoff: limit})
			r.set(func() { r.err = errTemporary })
			r.ask()
			advance(time.Second)
			before := r.dialCount()
			advance(10 * pause)
			equal(t, "dials under a limit of "+limit.String(), r.dialCount()-before, 10)
		})
	}
}

func TestACloseNeededSlotIsRetiredOnceAndOnlyWhenUnused(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		const reason = "its host is gone"
		r := newTestPool(t, m, Limits{})
		r.set(func() { r.closeTime = time.Second })
		slots := r.hold(3)
		busy, unused, spared := slots[0], slots[1], slots[2]
		release(unused, spared)
		for range 2 {
			busy.MarkCloseNeeded(reason)
			unused.MarkCloseNeeded(reason)
		}
		r.expect(Snapshot{Active: 1, Idle: 1, Closing: 1})
		equal(t, "the busy slot needs closing", busy.CloseNeeded(), true)
		equal(t, "the spared slot needs closing", spared.CloseNeeded(), false)
		release(busy)
		advance(time.Second)
		busy.MarkCloseNeeded(reason)
		r.expect(Snapshot{Idle: 1})
		equal(t, "retirements", r.retiredFor(reason), 2)
	})
}

func TestACloseNeededSlotIsNotHandedToAWaiter(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Size: 1})
		old, waiter := r.hold(1)[0], r.ask()
		old.MarkCloseNeeded("its host is gone")
		release(old)
		got := waiter.answer().slot
		equal(t, "it has a new slot", got != nil && got != old, true)
	})
}
