package pool

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

// pollsDuring counts the manager's polls while work runs.
func pollsDuring(m *Manager, work func()) int {
	count := func() int {
		synctest.Wait()
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.pollCount
	}
	before := count()
	work()
	return count() - before
}

// tenant is a pool of its own database, on a server with so many connections.
func tenant(t *testing.T, m *Manager, number, budget int) *testPool {
	r := newTestPool(t, m, Limits{
		Size: 10, ReserveSize: 1, ReserveTimeout: 5 * time.Second, Queue: timingOut(2 * time.Minute),
		Database: Quota{Name: strconv.Itoa(number), Max: 1}, Budget: [3]string{"server", "role", strconv.Itoa(number)},
	})
	r.SetBudget([3]int{budget, unlimited, unlimited})
	return r
}

func TestUnusedPoolsCostTheManagerNothing(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		const budget, step = 5, 250
		var polls []int
		for batch := range 8 {
			polls = append(polls, pollsDuring(m, func() {
				for i := range step {
					release(tenant(t, m, batch*step+i, budget).hold(1)...)
					advance(ms)
				}
			}))
		}
		if polls[7] > polls[0]*3/2 {
			t.Errorf("polls for each %d new pools: %v", step, polls)
		}
		m.mu.Lock()
		equal(t, "pools that a search for an idle backend looks at", m.connected.len, budget)
		m.mu.Unlock()
		idle := pollsDuring(m, func() { advance(time.Minute) })
		if most := budget * int(time.Minute/idleCheckInterval+1); idle > most {
			t.Errorf("%d polls in an idle minute, want at most %d", idle, most)
		}
	})
}

func TestManyWaitingPoolsArePolledRarelyAndServedInOrder(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		const pools = 1000
		held := tenant(t, m, pools, 1).hold(1)[0]
		var clients []*client
		for i := range pools {
			clients = append(clients, tenant(t, m, i, 1).ask())
			advance(ms)
		}
		polls := pollsDuring(m, func() { advance(time.Second) })
		if polls > 20*pools {
			t.Errorf("%d polls in a second", polls)
		}
		for i, c := range clients {
			release(held)
			a := <-c.answers // A later client that got the only backend would keep it.
			equal(t, "the refusal of client "+strconv.Itoa(i), a.err, nil)
			held = a.slot
		}
	})
}

func TestPoolsAtTheirOwnLimitsDoNotKeepOthersFromASharedOne(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		const stuck = 3 * throttledPerPass
		spare := tenant(t, m, stuck, stuck+1).hold(1)
		for i := range stuck {
			r := tenant(t, m, i, stuck+1)
			r.hold(1)
			r.ask()
		}
		advance(time.Second)
		late := tenant(t, m, stuck+1, stuck+1).ask()
		advance(time.Second)
		release(spare...)
		advance(100 * ms)
		equal(t, "served", late.answer().slot != nil, true)
	})
}
