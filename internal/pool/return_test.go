package pool

import "testing"

func TestALifetimeOfZeroEndsOnlyWithAUse(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{})
		r.SetLimits(Limits{Lifetime: 0})
		s := r.hold(1)[0]
		s.Return(Now())
		equal(t, "slot taken again", r.take(nil, 0), s)
		release(s)
		equal(t, "retired", r.retiredFor(reasonLifetime), 1)
	})
}
