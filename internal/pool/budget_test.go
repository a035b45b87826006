package pool

import (
	"testing"
	"time"
)

func budgeted(t *testing.T, m *Manager, n int) *testPool {
	r := newTestPool(t, m, Limits{Size: 10, Budget: [3]string{"server", "role", "database"}})
	r.SetBudget([3]int{n, unlimited, unlimited})
	return r
}

func TestABudgetOfNothingQueuesUntilItGrows(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := budgeted(t, m, 0)
		r.ask()
		r.ask()
		advance(time.Minute)
		equal(t, "dials", r.dialCount(), 0)
		equal(t, "exhausted", r.Exhausted(), true)
		equal(t, "demand", r.Demand(), 2)
		r.SetBudget([3]int{1, unlimited, unlimited})
		r.expect(Snapshot{Active: 1, Waiting: 1})
	})
}

func TestALoweredBudgetRetiresIdleConnectionsFirstAndOnlyTheExcess(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := budgeted(t, m, 4)
		s := r.hold(4)
		release(s[0])
		r.SetBudget([3]int{4, 2, unlimited})
		r.expect(Snapshot{Active: 3})
		release(s[1:]...)
		r.expect(Snapshot{Idle: 2})
		equal(t, "retired", r.retiredFor(reasonBudget), 2)
	})
}

func TestPoolsInOneBudgetTakeBusyConnectionsFromEachOther(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		a, b := budgeted(t, m, 2), budgeted(t, m, 2)
		s := a.hold(2)
		b.ask()
		advance(time.Second)
		a.ask()
		release(s[0])
		a.expect(Snapshot{Active: 1, Waiting: 1})
		b.expect(Snapshot{Active: 1})
	})
}
