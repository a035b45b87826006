package queue

import (
	"slices"
	"testing"
	"time"
)

func shedding() Policy { return Policy{Default: Rule{DelayTarget: 50 * ms}} }

func TestASurgeKeepsItsGoodputAndEndsAtOnce(t *testing.T) {
	simulate(t, func(t *testing.T, start starter) {
		s := start(4, shedding())
		surge := s.add(&load{name: "shop", perSecond: 200, hold: 40 * ms, until: 10 * time.Second})
		calm := s.add(&load{name: "shop", perSecond: 30, hold: 40 * ms, from: 10 * time.Second, until: 15 * time.Second})
		s.runUntil(16 * time.Second)
		inTime := slices.DeleteFunc(surge.waits, func(wait time.Duration) bool { return wait > 450*ms })
		slices.Sort(inTime)
		within(t, "answers within 0.5 s", len(inTime), 950, 1030)
		within(t, "their median wait", inTime[len(inTime)/2], 0, 20*ms)
		within(t, "the last shed request", max(surge.lastRefusal, calm.lastRefusal), 9*time.Second, 11*time.Second)
	})
}

func TestOnlyTheOverloadedApplicationIsShed(t *testing.T) {
	simulate(t, func(t *testing.T, start starter) {
		s := start(4, shedding())
		surge := s.add(&load{name: "batch", perSecond: 200, hold: 40 * ms, until: 5 * time.Second})
		light := s.add(&load{name: "checkout", perSecond: 10, hold: 40 * ms, until: 5 * time.Second})
		s.runUntil(6 * time.Second)
		within(t, "batch requests shed", surge.shed, 350, 650)
		within(t, "checkout requests shed", light.shed, 0, 0)
	})
}

func TestABurstThatDrainsShedsNothing(t *testing.T) {
	simulate(t, func(t *testing.T, start starter) {
		for _, size := range []int{10, 50, 200} {
			s := start(4, shedding())
			burst := s.add(&load{name: "shop", clients: size, hold: 40 * ms, until: ms})
			s.runUntil(5 * time.Second)
			within(t, "requests served", burst.served, size, size)
		}
	})
}

func TestAPauseAndItsBacklogShedNothing(t *testing.T) {
	simulate(t, func(t *testing.T, start starter) {
		s := start(4, shedding())
		shop := s.add(&load{name: "shop", perSecond: 70, hold: 40 * ms, until: 20 * time.Second})
		s.at(time.Second, func() { s.paused = true })
		s.at(4*time.Second, func() { s.paused = false })
		s.runUntil(25 * time.Second)
		within(t, "requests shed", shop.shed, 0, 0)
		within(t, "the longest wait", shop.longestWait(), 2800*ms, 3500*ms)
	})
}

func TestOverloadAfterAPauseIsStillShed(t *testing.T) {
	simulate(t, func(t *testing.T, start starter) {
		s := start(4, shedding())
		shop := s.add(&load{name: "shop", perSecond: 200, hold: 40 * ms, until: 5 * time.Second})
		s.paused = true
		s.at(time.Second, func() { s.paused = false })
		s.runUntil(1500 * ms)
		within(t, "requests shed at first", shop.shed, 0, 0)
		s.runUntil(5 * time.Second)
		within(t, "requests shed in the end", shop.shed, 450, 750)
	})
}

func TestEachApplicationHasItsOwnTimeout(t *testing.T) {
	simulate(t, func(t *testing.T, start starter) {
		s := start(1, Policy{Default: Rule{WaitTimeout: time.Minute}, Rules: []Rule{{Pattern: "hasty", WaitTimeout: time.Second}}})
		s.add(&load{name: "holder", clients: 1, hold: time.Hour})
		patient := s.add(&load{name: "patient", clients: 1, from: 10 * ms, until: 20 * ms})
		hasty := s.add(&load{name: "hasty", clients: 1, from: 500 * ms, until: 510 * ms})
		s.runUntil(2 * time.Minute)
		within(t, "the hasty one's timeout", hasty.lastRefusal, 1500*ms, 1520*ms)
		within(t, "the patient one's", patient.lastRefusal, time.Minute, time.Minute+30*ms)
		within(t, "timeouts", hasty.timedOut+patient.timedOut, 2, 2)
	})
}

func TestATicketThatCannotBeShedIsServedFirstInOverload(t *testing.T) {
	q := New(0)
	q.Configure(shedding(), 0)
	login, stale, fresh := &Ticket{NeverShed: true}, new(Ticket), new(Ticket)
	q.Push(login, 0)
	q.Push(stale, 0)
	var shed []*Ticket
	for now := Instant(0); now < 700*ms; now += sheddingInterval {
		q.Expire(now, false, func(t *Ticket, _ Expiry) { shed = append(shed, t) })
	}
	q.Push(fresh, 700*ms)
	if !slices.Equal(shed, []*Ticket{stale}) || q.Next(new(Hold), 1, 700*ms) != login {
		t.Errorf("%d tickets were shed, or the login was passed over", len(shed))
	}
}
