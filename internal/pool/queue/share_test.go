package queue

import (
	"fmt"
	"testing"
	"time"
)

type starter = func(size int, policy Policy) *simulation

func flood(s *simulation) (batch, checkout *load) {
	batch = s.add(&load{name: "batch", clients: 48, hold: 100 * ms})
	checkout = s.add(&load{name: "checkout", clients: 1, hold: ms, think: 10 * ms, from: time.Second})
	s.runUntil(10 * time.Second)
	return batch, checkout
}

func TestAFloodDelaysAnotherApplicationByOneTransactionAtMost(t *testing.T) {
	simulate(t, func(t *testing.T, start starter) {
		batch, checkout := flood(start(8, Policy{}))
		within(t, "checkout's longest wait", checkout.longestWait(), 0, 125*ms)
		within(t, "batch transactions", batch.served, 780, 820)
		_, checkout = flood(start(8, Policy{FIFO: true}))
		within(t, "its longest wait under fifo", checkout.longestWait(), 450*ms, 650*ms)
	})
}

func TestAReservationLeavesNoWaitUnderEitherPolicy(t *testing.T) {
	simulate(t, func(t *testing.T, start starter) {
		for _, fifo := range []bool{false, true} {
			batch, checkout := flood(start(8, Policy{FIFO: fifo, Rules: []Rule{{Pattern: "checkout", Reserved: 1}}}))
			within(t, "checkout's longest wait", checkout.longestWait(), 0, 0)
			within(t, "most batch backends", batch.mostRunning, 7, 7)
		}
	})
}

func TestReservationsLeaveOneBackendInAPoolThatIsHeldBelowItsSize(t *testing.T) {
	simulate(t, func(t *testing.T, start starter) {
		s := start(2, Policy{Rules: []Rule{{Pattern: "checkout", Reserved: 4}}})
		s.add(&load{name: "checkout", clients: 10, hold: 10 * ms, from: 2 * time.Second})
		batch := s.add(&load{name: "batch", clients: 1, hold: 10 * ms})
		s.runUntil(10 * time.Second)
		within(t, "batch transactions", batch.served, 200, 220)
		within(t, "their longest wait", batch.longestWait(), 0, 1100*ms)
	})
}

func TestAllNamesOfAPatternShareItsMaximum(t *testing.T) {
	simulate(t, func(t *testing.T, start starter) {
		s := start(8, Policy{Rules: []Rule{{Pattern: "batch*", Max: 3}}})
		a, b := s.add(&load{name: "batch-mail", clients: 9, hold: 10 * ms}), s.add(&load{name: "batch-reports", clients: 9, hold: 10 * ms})
		s.runUntil(time.Second)
		within(t, "backends in use", a.running+b.running, 3, 3)
		within(t, "backends wanted", s.queue.Wanted(), 0, 0)
	})
}

func TestWeightsDivideTimeWhateverTheTransactionsLengths(t *testing.T) {
	lengths := []time.Duration{5 * ms, 100 * ms, 2 * time.Second}
	simulate(t, func(t *testing.T, start starter) {
		for _, size := range []int{1, 8} {
			for i := range 9 {
				s := start(size, Policy{Rules: []Rule{{Pattern: "heavy", Weight: 3}}})
				heavy := s.add(&load{name: "heavy", clients: 12, hold: lengths[i/3]})
				light := s.add(&load{name: "light", clients: 40, hold: lengths[i%3]})
				s.runUntil(max(2*time.Second, 400*max(heavy.hold, light.hold)/time.Duration(size*2)))
				what := fmt.Sprintf("the ratio for %v and %v on %d backends", heavy.hold, light.hold, size)
				within(t, what, heavy.backendTime.Seconds()/light.backendTime.Seconds(), 2.7, 3.3)
			}
		}
	})
}

func TestNoApplicationSavesUpCreditOrDebt(t *testing.T) {
	simulate(t, func(t *testing.T, start starter) {
		s := start(4, Policy{})
		early := s.add(&load{name: "early", clients: 20, hold: 50 * ms})
		s.add(&load{name: "late", clients: 1, hold: 50 * ms, until: ms})
		late := s.add(&load{name: "late", clients: 20, hold: 50 * ms, from: time.Minute})
		s.runUntil(time.Minute)
		early.backendTime = 0
		s.runUntil(time.Minute + 3*time.Second)
		within(t, "the ratio", early.backendTime.Seconds()/late.backendTime.Seconds(), 0.85, 1.15)
	})
}

func TestAnApplicationWhosePinsUseUpItsShareIsStillServed(t *testing.T) {
	simulate(t, func(t *testing.T, start starter) {
		s := start(8, Policy{})
		s.add(&load{name: "jobs", clients: 6, hold: time.Hour})
		s.add(&load{name: "web", clients: 30, hold: 10 * ms, from: 10 * ms})
		rest := s.add(&load{name: "jobs", clients: 1, hold: 10 * ms, from: time.Second})
		s.runUntil(20 * time.Second)
		within(t, "transactions", rest.served, 15, 100)
		within(t, "the longest wait", rest.longestWait(), 0, 1100*ms)
	})
}

func TestNobodyStarvesUnderRandomRules(t *testing.T) {
	simulate(t, func(t *testing.T, start starter) {
		s := start(6, Policy{})
		roll := s.random.IntN
		var loads []*load
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			loads = append(loads, s.add(&load{name: name, clients: 1 + roll(20), hold: time.Duration(5+roll(200)) * ms}))
		}
		for round := range 10 {
			policy := Policy{FIFO: roll(4) == 0}
			for _, l := range loads[roll(3):] {
				policy.Rules = append(policy.Rules, Rule{Pattern: l.name, Weight: roll(100), Max: roll(4), Reserved: roll(2)})
				l.served = 0
			}
			s.queue.Configure(policy, s.now)
			s.runUntil(s.now + 10*time.Second)
			for _, l := range loads {
				within(t, fmt.Sprint("transactions of ", l.name, " in round ", round), l.served, 1, 1<<30)
			}
			running := 0
			for _, a := range s.queue.Applications(s.now) {
				running += a.Running
			}
			within(t, "backends accounted for", running+s.free, 6, 6)
		}
	})
}

func BenchmarkChoosing(b *testing.B) {
	for _, size := range []struct{ waiters, applications int }{{48, 1}, {10_000, 1}, {10_000, 1000}} {
		b.Run(fmt.Sprintf("%d waiters in %d applications", size.waiters, size.applications), func(b *testing.B) {
			q, holds, now := New(0), make([]Hold, 16), Instant(0)
			for i := range size.waiters {
				q.Push(&Ticket{Name: distinctName(i % size.applications)}, 0)
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				now += 10 * time.Microsecond
				h := &holds[i%len(holds)]
				q.End(h, now)
				q.Push(q.Next(h, 1, now), now)
			}
		})
	}
}

// distinctName has no digits, which would make names one application.
func distinctName(n int) string {
	return string([]rune{'a' + rune(n/676), 'a' + rune(n/26%26), 'a' + rune(n%26)})
}
