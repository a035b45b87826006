package queue

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const ms = time.Millisecond

// load is one application's traffic: clients that each wait for their answer, or arrivals that do not.
type load struct {
	name        string
	clients     int
	perSecond   float64
	hold, think time.Duration
	from, until Instant

	served, shed, timedOut int
	backendTime            time.Duration
	waits                  []time.Duration
	running, mostRunning   int
	lastRefusal            Instant
}

func (l *load) longestWait() time.Duration { return slices.Max(l.waits) }

type request struct {
	Ticket
	load *load
	hold Hold
}

type happening struct {
	at Instant
	do func()
}

// simulation is a pool around a Queue, on a clock of its own. It checks at every step that no backend idles in vain.
type simulation struct {
	t       *testing.T
	random  *rand.Rand
	queue   *Queue
	now     Instant
	free    int
	paused  bool
	spare   *Hold
	planned []happening
}

func simulate(t *testing.T, play func(t *testing.T, start func(size int, policy Policy) *simulation)) {
	t.Helper()
	for seed := range uint64(5) {
		play(t, func(size int, policy Policy) *simulation {
			s := &simulation{t: t, random: rand.New(rand.NewPCG(seed, 1)), queue: New(0), free: size, spare: new(Hold)}
			s.queue.Configure(policy, 0)
			s.poll()
			return s
		})
		if t.Failed() {
			t.Fatalf("that was seed %d", seed)
		}
	}
}

func (s *simulation) at(at Instant, do func()) {
	i, _ := slices.BinarySearchFunc(s.planned, at, func(h happening, at Instant) int {
		if h.at <= at {
			return -1
		}
		return 1
	})
	s.planned = slices.Insert(s.planned, i, happening{at, do})
}

func (s *simulation) runUntil(end Instant) {
	for s.planned[0].at <= end {
		next := s.planned[0]
		s.planned, s.now = s.planned[1:], next.at
		next.do()
		s.serve()
	}
}

// about varies a time by a quarter either way.
func (s *simulation) about(d time.Duration) time.Duration {
	return time.Duration(float64(d) * (0.75 + s.random.Float64()/2))
}

func (s *simulation) add(l *load) *load {
	for range l.clients {
		s.at(l.from+s.about(ms), func() { s.arrive(l) })
	}
	for at := l.from; l.perSecond > 0 && at < l.until; at += time.Duration(s.random.ExpFloat64() / l.perSecond * float64(time.Second)) {
		s.at(at, func() { s.arrive(l) })
	}
	return l
}

func (s *simulation) arrive(l *load) {
	r := &request{load: l}
	r.Waiter, r.Name = r, l.name
	if s.free > 0 && !s.paused && s.queue.Admit(&r.Ticket, &r.hold, s.free, s.now) {
		s.run(r, &r.hold, 0)
	} else {
		s.queue.Push(&r.Ticket, s.now)
	}
}

func (s *simulation) serve() {
	for s.free > 0 && !s.paused {
		t := s.queue.Next(s.spare, s.free, s.now)
		if t == nil {
			break
		}
		s.run(t.Waiter.(*request), s.spare, s.now-t.Since())
		s.spare = new(Hold)
	}
	if s.paused || s.free <= s.queue.unusedReserve {
		return
	}
	for _, a := range s.queue.applications {
		if a.waiting.len > 0 && a.running < a.max() {
			s.t.Fatalf("at %v, %d backends idle while %s waits", s.now, s.free, a.name)
		}
	}
}

func (s *simulation) run(r *request, h *Hold, waited time.Duration) {
	l, took := r.load, s.about(r.load.hold)
	s.free--
	l.running++
	l.served++
	l.mostRunning = max(l.mostRunning, l.running)
	l.waits = append(l.waits, waited)
	s.at(s.now+took, func() {
		s.queue.End(h, s.now)
		s.free++
		l.running--
		l.backendTime += took
		s.again(l)
	})
}

func (s *simulation) again(l *load) {
	if l.clients > 0 && (l.until == 0 || s.now < l.until) {
		s.at(s.now+s.about(l.think), func() { s.arrive(l) })
	}
}

func (s *simulation) poll() {
	s.queue.Expire(s.now, s.paused, func(t *Ticket, why Expiry) {
		l := t.Waiter.(*request).load
		l.lastRefusal = s.now
		if why.Shed {
			l.shed++
		} else {
			l.timedOut++
		}
		s.again(l)
	})
	s.at(s.now+sheddingInterval, s.poll)
}

func within[T int | float64 | time.Duration](t *testing.T, what string, got, low, high T) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: got %v, want from %v to %v", what, got, low, high)
	}
}
