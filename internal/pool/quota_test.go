package pool

import (
	"sync"
	"testing"
	"time"
)

func TestAWaiterEvictsASiblingsIdleConnection(t *testing.T) {
	for _, l := range []Limits{{Database: Quota{"q", 2}}, {User: Quota{"q", 2}}, {Twin: Quota{"q", 2}}, {Database: Quota{"q", 2}, User: Quota{"q", 2}}} {
		bubble(t, func(t *testing.T, m *Manager) {
			a, b := newTestPool(t, m, l), newTestPool(t, m, l)
			a.set(func() { a.closeTime = time.Second })
			release(a.hold(2)...)
			advance(time.Second)
			equal(t, "exhausted", b.Exhausted(), true)
			b.ask()
			advance(999 * ms)
			a.expect(Snapshot{Idle: 1, Closing: 1})
			b.expect(Snapshot{Waiting: 1})
			advance(ms)
			a.expect(Snapshot{Idle: 1})
			b.expect(Snapshot{Active: 1})
		})
	}
}

func TestMinSizeEvictsNothingButUsesFreedRoom(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		l := Limits{MinSize: 1, Database: Quota{"db", 1}}
		a, b := newTestPool(t, m, l), newTestPool(t, m, l)
		release(a.hold(1)...)
		b.KeepWarm(true)
		advance(time.Minute)
		b.expect(Snapshot{})
		a.Close()
		b.expect(Snapshot{Idle: 1})
	})
}

func TestConnectionsFollowAChangedQuota(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Database: Quota{"db", 0}, User: Quota{"old", 0}})
		s := r.hold(3)
		r.SetLimits(Limits{Lifetime: -1, Database: Quota{"db", 0}, User: Quota{"new", 1}})
		equal(t, "old user", m.UserConnections("old"), 0)
		equal(t, "new user", m.UserConnections("new"), 3)
		release(s...)
		equal(t, "retired", r.retiredFor(reasonQuota), 2)
		equal(t, "database", m.DatabaseConnections("db"), 1)
	})
}

// saturate runs four clients in each pool for ten seconds, each pool starting
// after the one before, and returns the number of queries in each.
func saturate(t *testing.T, rigs ...*testPool) []int {
	var wg sync.WaitGroup
	queries, end := make([]int, len(rigs)), Now()+10*time.Second
	for i, r := range rigs {
		for range 4 {
			wg.Go(func() {
				for Now() < end {
					a := <-r.ask().answers
					if a.err != nil {
						t.Errorf("pool %d starved: %v", i, a.err)
						return
					}
					time.Sleep(3 * ms)
					release(a.slot)
					r.set(func() { queries[i]++ })
				}
			})
		}
		time.Sleep(50 * ms)
	}
	wg.Wait()
	return queries
}

func TestBusySiblingsShareAQuotaWithoutThrashing(t *testing.T) {
	for _, c := range []struct{ pools, quota, dials int }{{2, 1, 110}, {5, 2, 220}, {2, 4, 10}} {
		bubble(t, func(t *testing.T, m *Manager) {
			rigs := make([]*testPool, c.pools)
			for i := range rigs {
				rigs[i] = newTestPool(t, m, Limits{Queue: timingOut(time.Second), Database: Quota{"db", c.quota}})
			}
			queries, dials := saturate(t, rigs...), 0
			for i, r := range rigs {
				dials += r.dialCount()
				if fair := 3333 * c.quota / c.pools; queries[i] < fair/3 {
					t.Errorf("%+v: queries by pool %v, a fair share is %d", c, queries, fair)
				}
			}
			if dials > c.dials {
				t.Errorf("%+v: %d dials for %v queries", c, dials, queries)
			}
		})
	}
}

func TestAPoolThatNeedsTwoBusyQuotasDoesNotStarve(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		pool := func(db, user string) *testPool {
			return newTestPool(t, m, Limits{Queue: timingOut(2 * time.Second), Database: Quota{db, 1}, User: Quota{user, 1}})
		}
		for i, n := range saturate(t, pool("a", "y"), pool("b", "x"), pool("a", "x")) {
			if n < 100 {
				t.Errorf("pool %d ran %d queries", i, n)
			}
		}
	})
}

func TestAPoolStuckOnOneQuotaDoesNotBlockTheOther(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		db, user := Quota{"db", 1}, Quota{"user", 1}
		newTestPool(t, m, Limits{Database: db}).hold(1)
		newTestPool(t, m, Limits{Database: db, User: user}).ask()
		free := newTestPool(t, m, Limits{Database: Quota{Name: "other"}, User: user, Queue: timingOut(time.Second)})
		if n := saturate(t, free)[0]; n < 1000 {
			t.Errorf("ran %d queries", n)
		}
	})
}
