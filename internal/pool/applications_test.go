package pool

import (
	"errors"
	"testing"
	"time"

	"pooler/internal/pool/queue"
)

func withRule(size int, rule queue.Rule) Limits {
	return Limits{Size: size, Queue: queue.Policy{Rules: []queue.Rule{rule}}}
}

func (r *testPool) askAs(name string) *client {
	c := newClient()
	c.Name = name
	if s := r.Wait(&c.Ticket, Now()); s != nil {
		c.Grant(s)
	}
	return c
}

func TestWaitersAtTheirMaximumCauseNoDialAndNoDemand(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, withRule(8, queue.Rule{Pattern: "batch", Max: 1}))
		first, second := r.askAs("batch"), r.askAs("batch")
		r.expect(Snapshot{Active: 1, Waiting: 1})
		equal(t, "demand", r.Demand(), 1)
		release(r.hold(1)...)
		r.expect(Snapshot{Active: 1, Idle: 1, Waiting: 1})

		first.answer().slot.Gone()
		equal(t, "the second has the idle backend", second.answer().slot != nil, true)
		equal(t, "dials", r.dialCount(), 2)
	})
}

func TestAReservedBackendIsOpenEvenWhenTheBudgetIsBelowTheSize(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		limits := withRule(8, queue.Rule{Pattern: "checkout", Reserved: 1})
		limits.Database, limits.IdleTimeout, limits.MaxPinned = Quota{"db", 4}, time.Second, MostOfPool
		r := newTestPool(t, m, limits)
		for range 6 {
			r.askAs("batch")
		}
		advance(time.Minute)
		r.expect(Snapshot{Active: 3, Idle: 1, Waiting: 3})
		equal(t, "dials", r.dialCount(), 4)
		equal(t, "pins that leave one for the rest", r.PinLimit(), 2)
		equal(t, "checkout is served at once", len(r.askAs("checkout").answers), 1)
	})
}

func TestLiftingAReservationServesTheWaiters(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, withRule(3, queue.Rule{Pattern: "checkout", Reserved: 2}))
		for range 3 {
			r.askAs("batch")
		}
		r.expect(Snapshot{Active: 1, Idle: 2, Waiting: 2})
		r.SetLimits(Limits{Size: 3, Lifetime: -1})
		r.expect(Snapshot{Active: 3})
	})
}

func TestAWaiterThatComesBackKeepsItsPlaceAndItsTimeout(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Size: 1, Queue: timingOut(time.Second)})
		slot := r.hold(1)[0]
		first := r.queue(7)[0]
		advance(600 * ms)
		second := r.ask()
		equal(t, "taken for a batch", len(slot.TakeBatch(7, make([]Waiter, 0, 1))), 1)
		r.Wait(&first.Ticket, first.Since())
		advance(420 * ms)
		equal(t, "timed out", errors.As(first.answer().err, new(*WaitTimeout)), true)
		equal(t, "the second's answer", second.answer(), answer{})
	})
}

func TestAnOutageShedsNothingButBusyBackendsDo(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, withRule(1, queue.Rule{Pattern: "shop", DelayTarget: 50 * ms}))
		r.set(func() { r.err = UnreachableError{errTemporary} })
		first := r.askAs("shop")
		advance(3 * time.Second)
		r.set(func() { r.err = nil })
		advance(time.Second)
		equal(t, "served after the outage", first.answer().slot != nil, true)

		second := r.askAs("shop")
		advance(450 * ms)
		equal(t, "the answer to a brief wait", second.answer(), answer{})
		advance(200 * ms)
		equal(t, "shed", errors.As(second.answer().err, new(*Shed)), true)
	})
}
