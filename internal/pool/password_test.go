package pool

import (
	"testing"
	"time"
)

var errRefused = PasswordError{errPermanent}

// rotated returns a pool with clients and so many held backends, whose password has changed since.
func rotated(t *testing.T, m *Manager, l Limits, backends int) (*testPool, []*Slot) {
	advance(time.Second)
	r := newTestPool(t, m, l)
	r.NeedPassword(true)
	slots := r.hold(backends)
	r.set(func() { r.err = errRefused })
	return r, slots
}

func TestWaitersOutlastARefusedPasswordWhileABackendIsLeft(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r, slots := rotated(t, m, Limits{}, 1)
		first, second := r.ask(), r.ask()
		advance(10 * time.Second)
		before := r.dialCount()
		advance(time.Minute)
		equal(t, "dials in a minute", r.dialCount()-before, 12)
		release(slots...)
		equal(t, "the first answer", first.answer(), answer{slot: slots[0]})
		equal(t, "the second, so far", second.answer(), answer{})
		slots[0].Gone()
		equal[error](t, "once none is left", second.answer().err, errRefused)
	})
}

func TestANewPasswordIsTriedAtOnce(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r, _ := rotated(t, m, Limits{}, 1)
		r.ask()
		advance(time.Minute)
		r.set(func() { r.err = nil })
		r.RetryPassword()
		r.expect(Snapshot{Active: 2})
	})
}

func TestTheLastBackendExpiresOnlyIfItCanBeReplacedOrIsNotNeeded(t *testing.T) {
	for name, limits := range map[string]Limits{"lifetime": {Lifetime: time.Minute}, "idle": {IdleTimeout: time.Minute}} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, m *Manager) {
				r, slots := rotated(t, m, limits, 3)
				release(slots...)
				advance(time.Hour)
				release(r.hold(1)...)
				r.expect(Snapshot{Idle: 1})
				equal(t, "dials", r.dialCount(), 4)
				r.NeedPassword(false)
				advance(2 * time.Minute)
				r.expect(Snapshot{})
			})
		})
	}
}

func TestCheckingThePasswordDoesNotKeepAnUnusedPoolOpen(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r, slots := rotated(t, m, Limits{IdleTimeout: time.Minute}, 1)
		r.set(func() { r.err = nil })
		release(slots...)
		advance(time.Minute + time.Second)
		r.expect(Snapshot{})
		equal(t, "dials", r.dialCount(), 2)
	})
}

func TestCheckPasswordGoesByANewDial(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r, slots := rotated(t, m, Limits{}, 1)
		equal(t, "before any refusal", r.CheckPassword(t.Context()), nil)
		r.ask()
		advance(time.Minute)
		release(slots...)
		equal[error](t, "while it is refused", r.CheckPassword(t.Context()), errRefused)
		r.set(func() { r.err = nil })
		equal(t, "once the server takes it", r.CheckPassword(t.Context()), nil)
	})
}

func TestAPoolWithAFallbackDoesNotWaitOutARefusedPassword(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r, _ := rotated(t, m, Limits{HasFallback: true}, 1)
		c := r.ask()
		advance(stallTimeout + minPasswordRetry)
		equal[error](t, "refusal", c.answer().err, errRefused)
	})
}

func TestARefusalEndsThoughThePoolHasNoRoomLeft(t *testing.T) {
	shared := Quota{"db", 2}
	for name, c := range map[string]struct {
		limits Limits
		fill   func(*testing.T, *Manager, *testPool)
	}{
		"only the reserve": {Limits{Size: 1, ReserveSize: 1, ReserveTimeout: time.Second}, func(*testing.T, *Manager, *testPool) {}},
		"a full quota": {Limits{Database: shared}, func(t *testing.T, m *Manager, _ *testPool) {
			release(newTestPool(t, m, Limits{Database: shared}).hold(1)...)
		}},
		"a smaller size": {Limits{}, func(_ *testing.T, _ *Manager, r *testPool) { r.SetLimits(Limits{Size: 1, Lifetime: -1}) }},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, m *Manager) {
				r, slots := rotated(t, m, c.limits, 1)
				r.ask()
				advance(time.Minute)
				release(slots...)
				c.fill(t, m, r)
				r.set(func() { r.err = nil })
				advance(time.Second)
				equal(t, "once the server takes the password", r.CheckPassword(t.Context()), nil)
			})
		})
	}
}

func TestASiblingWithABackendLeavesARefusedPoolItsLast(t *testing.T) {
	for name, idle := range map[string]bool{"idle": true, "being released": false} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, m *Manager) {
				limits := Limits{Database: Quota{"db", 2}}
				r, slots := rotated(t, m, limits, 1)
				r.ask()
				advance(time.Minute)
				release(slots...) // The waiter has it now.
				sibling := newTestPool(t, m, limits)
				sibling.hold(1)
				if idle {
					release(slots...)
				}
				sibling.ask()
				advance(time.Minute)
				if !idle {
					release(slots...)
				}
				r.expect(Snapshot{Idle: 1})

				newcomer := newTestPool(t, m, limits)
				sibling.Close()
				newcomer.ask()
				advance(time.Minute)
				newcomer.expect(Snapshot{Active: 1})
			})
		})
	}
}
