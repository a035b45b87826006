package pool

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pooler/internal/pool/queue"
)

// dice is a seeded source that goroutines can share.
type dice struct {
	mu sync.Mutex
	r  *rand.Rand
}

func (d *dice) roll(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.r.IntN(n)
}

func (d *dice) upTo(n int) time.Duration { return time.Duration(d.roll(n)) * ms }

// gauge counts connections as the server sees them.
type gauge struct {
	name string
	max  int
	open atomic.Int64
}

// flakyServer fails dials and drops connections at random, and checks the limits.
type flakyServer struct {
	*dice
	t      *testing.T
	gauges []*gauge
}

func (f *flakyServer) count(n int64) {
	for _, g := range f.gauges {
		if open := g.open.Add(n); open > int64(g.max) {
			f.t.Errorf("%s has %d connections, over its limit of %d", g.name, open, g.max)
		}
	}
}

func (f *flakyServer) Temporary(err error) bool { return errors.Is(err, errTemporary) }

func (f *flakyServer) Dial(context.Context) (Conn, error) {
	f.count(1)
	time.Sleep(f.upTo(5))
	if n := f.roll(20); n < 2 {
		f.count(-1)
		return nil, []error{errTemporary, errPermanent}[n]
	}
	return &flakyConn{server: f, retire: make(chan struct{})}, nil
}

type flakyConn struct {
	server *flakyServer
	retire chan struct{}
	held   atomic.Bool
}

func (c *flakyConn) Start(s *Slot) {
	go func() {
		select {
		case <-c.retire:
			time.Sleep(c.server.upTo(5))
		case <-time.After(c.server.upTo(30) * time.Duration(c.server.roll(100))):
		}
		c.server.count(-1)
		s.Gone()
	}()
}

func (c *flakyConn) Retire(string) {
	if c.held.Load() {
		c.server.t.Error("a connection was retired while in use")
	}
	close(c.retire) // panics if called twice
}

// borrowAtRandom would deadlock the bubble if a waiter were never answered.
func borrowAtRandom(t *testing.T, d *dice, p *Pool, end Instant) {
	c := newClient()
	c.Name = []string{"batch", "checkout", "other"}[d.roll(3)]
	var s *Slot
	for Now() < end {
		time.Sleep(d.upTo(20))
		s = p.Take(&c.Ticket, s, uint64(d.roll(3)), Now())
		if s == nil {
			s = p.Wait(&c.Ticket, Now())
		}
		if s == nil && d.roll(8) == 0 {
			time.Sleep(d.upTo(5))
			if p.Leave(&c.Ticket) {
				continue
			}
		}
		if s == nil {
			s = (<-c.answers).slot
			if s == nil {
				continue
			}
		}
		conn := s.Conn.(*flakyConn)
		if conn.held.Swap(true) {
			t.Error("a slot has two holders")
		}
		time.Sleep(d.upTo(8))
		s.Tag = uint64(d.roll(3))
		conn.held.Store(false)
		release(s)
	}
	time.Sleep(time.Second)
	if len(c.answers) > 0 {
		t.Error("a waiter was answered twice, or after it had left")
	}
}

func administerAtRandom(d *dice, p *Pool, l Limits, end Instant) {
	for Now() < end {
		time.Sleep(d.upTo(400))
		switch d.roll(4) {
		case 0:
			p.Pause()
			time.Sleep(d.upTo(50))
			p.Resume()
		case 1:
			p.Reconnect("test")
		case 2:
			p.KeepWarm(d.roll(2) == 0)
		case 3:
			smaller := l
			smaller.Size = 1 + d.roll(l.Size)
			smaller.Queue.Rules = l.Queue.Rules[:d.roll(3)]
			p.SetLimits(smaller)
		}
	}
}

func TestRandomUseKeepsEveryGuarantee(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			bubble(t, func(t *testing.T, m *Manager) { useAtRandom(t, m, seed) })
		})
	}
}

func useAtRandom(t *testing.T, m *Manager, seed uint64) {
	d, end := &dice{r: rand.New(rand.NewPCG(seed, 0))}, Now()+3*time.Second
	var quotas []*gauge
	for _, name := range []string{"db 1", "db 2", "user 1", "user 2"} {
		quotas = append(quotas, &gauge{name: name, max: 1 + d.roll(8)})
	}
	var pools []*Pool
	var players []func()
	for i := range 4 {
		db, user := quotas[i/2], quotas[2+i%2]
		l := Limits{
			Size: 1 + d.roll(4), MinSize: d.roll(3), ReserveSize: d.roll(2), ReserveTimeout: d.upTo(30),
			Queue: timingOut(d.upTo(2) * 200), Lifetime: d.upTo(6) * 100, IdleTimeout: d.upTo(100),
			Database: Quota{db.name, db.max}, User: Quota{user.name, user.max},
		}
		l.Queue.Rules = []queue.Rule{{Pattern: "batch", Max: d.roll(3), DelayTarget: d.upTo(10)}, {Pattern: "checkout", Reserved: d.roll(3)}}
		own := &gauge{name: "a pool", max: l.Size + l.ReserveSize}
		p := m.NewPool(l, &flakyServer{d, t, []*gauge{own, db, user}})
		pools = append(pools, p)
		players = append(players, func() { administerAtRandom(d, p, l, end) })
		for range 6 {
			players = append(players, func() { borrowAtRandom(t, d, p, end) })
		}
	}
	var wg sync.WaitGroup
	for _, play := range players {
		wg.Go(play)
	}
	wg.Wait()
	for _, p := range pools {
		p.Pause()
		equal(t, "drained", p.Drained(t.Context()), nil)
		equal(t, "pool", p.Snapshot(), Snapshot{})
	}
	for _, g := range quotas {
		equal(t, "open on the server", g.open.Load(), 0)
		equal(t, "charged to "+g.name, m.DatabaseConnections(g.name)+m.UserConnections(g.name), 0)
	}
}
