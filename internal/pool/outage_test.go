package pool

import (
	"errors"
	"testing"
	"time"
)

var errUnreachable = UnreachableError{errTemporary}

func (c *client) isToldDown() bool {
	down, ok := errors.AsType[*DownTimeout](c.answer().err)
	return ok && errors.Is(down.LastDialError, errTemporary)
}

// poolInOutage returns a pool whose server has been unreachable for longer than its DownTimeout of 10 s.
func poolInOutage(t *testing.T, m *Manager, dialTime time.Duration) *testPool {
	p := newTestPool(t, m, Limits{Size: 2, DownTimeout: 10 * time.Second})
	p.set(func() { p.err, p.dialTime = errUnreachable, dialTime })
	first := p.ask()
	advance(9900 * ms)
	equal(t, "the answer before the timeout", first.answer(), answer{})
	advance(400 * ms)
	equal(t, "told after it", first.isToldDown(), true)
	return p
}

func TestLaterWaitersDoNotWaitOutAnOutageAgain(t *testing.T) {
	for dialTime, bound := range map[time.Duration]time.Duration{0: maxBackoff, 7 * time.Second: silentWait} {
		bubble(t, func(t *testing.T, m *Manager) {
			c := poolInOutage(t, m, dialTime).ask()
			advance(bound + 2*outageCheckInterval)
			equal(t, "told", c.isToldDown(), true)
		})
	}
}

func TestNoWaiterIsRefusedForAServerThatIsBack(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		p := poolInOutage(t, m, 0)
		p.set(func() { p.err, p.dialTime = nil, 3*time.Second })
		p.hold(1)
	})
}

func TestEachOutageHasItsOwnTimeout(t *testing.T) {
	for name, between := range map[string]func(*testPool){
		"a dial has worked": func(p *testPool) {
			p.set(func() { p.err = nil })
			p.hold(1)[0].Gone()
			p.set(func() { p.err = errUnreachable })
		},
		"a pause": func(p *testPool) {
			p.Pause()
			p.Resume()
		},
		"a long time with no dial": func(*testPool) { advance(2 * outageMemory) },
	} {
		bubble(t, func(t *testing.T, m *Manager) {
			p := poolInOutage(t, m, 0)
			between(p)
			c := p.ask()
			advance(9 * time.Second)
			equal(t, "the answer after "+name, c.answer(), answer{})
			advance(2 * time.Second)
			equal(t, "told after "+name, c.isToldDown(), true)
		})
	}
}

func TestOtherFailuresAreNoOutage(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		p := newTestPool(t, m, Limits{DownTimeout: time.Second})
		p.set(func() { p.err = errTemporary })
		c := p.ask()
		advance(time.Minute)
		equal(t, "the answer", c.answer(), answer{})
	})
}

func TestAnOutageSparesAQueueThatOpenBackendsServe(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		p := newTestPool(t, m, Limits{Size: 2, DownTimeout: 100 * ms})
		slot := p.hold(1)[0]
		p.set(func() { p.err = errUnreachable })
		for range 10 {
			c := p.ask()
			advance(500 * ms)
			release(slot)
			equal(t, "the answer", c.answer(), answer{slot: slot})
		}
		c := p.ask()
		advance(stallTimeout + 2*maxBackoff)
		equal(t, "told once the queue stands still", c.isToldDown(), true)
	})
}

func TestAnswersSoon(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		p := newTestPool(t, m, Limits{Size: 1})
		soon := func() bool { return p.AnswersSoon(Now(), Now()) }
		equal(t, "with room to dial", soon(), true)
		slot := p.hold(1)[0]
		equal(t, "with a backend that was just lent", soon(), true)
		advance(time.Second)
		equal(t, "with one that stays lent", soon(), false)
		slot.Gone()

		p.set(func() { p.err = errUnreachable })
		came := Now()
		c := p.ask()
		advance(ms)
		equal(t, "after a dial has failed", p.AnswersSoon(came, Now()), false)
		equal(t, "for a borrower that comes after the failure", soon(), true)
		p.Leave(&c.Ticket)
		p.Pause()
		equal(t, "in a pause", soon(), false)
	})
}
