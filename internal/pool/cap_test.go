package pool

import (
	"testing"
	"time"
)

func TestACapHoldsEvenTheReserveBackUntilItIsLifted(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Size: 2, ReserveSize: 1, ReserveTimeout: time.Second})
		r.SetCap(0)
		r.queue(0, 0, 0, 0)
		for _, step := range []struct{ cap, active int }{{0, 0}, {1, 1}, {2, 2}, {Uncapped, 3}} {
			r.SetCap(step.cap)
			advance(time.Minute)
			r.expect(Snapshot{Active: step.active, Waiting: 4 - step.active})
		}
	})
}

func TestALoweredCapRetiresOnlyTheExcessAndOnlyWhenUnused(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Size: 4})
		s := r.hold(4)
		release(s[0])
		r.SetCap(1)
		r.expect(Snapshot{Active: 3})
		release(s[1:]...)
		r.expect(Snapshot{Idle: 1})
		equal(t, "retired", r.retiredFor(reasonSize), 3)
	})
}
