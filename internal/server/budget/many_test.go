package budget

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/process/wait"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
	"pooler/internal/testlab/pgtest"
)

// countedPool is a pool and its owner. All of them count their callbacks together.
type countedPool struct {
	calls  *atomic.Int64
	demand atomic.Int64
	budget atomic.Int64
	notify func()
}

func (p *countedPool) Demand() int {
	p.calls.Add(1)
	return int(p.demand.Load())
}

func (p *countedPool) OnDemand(notify func()) { p.notify = notify }

func (p *countedPool) SetBudget(maxima [scopes]int) {
	p.calls.Add(1)
	p.budget.Store(int64(maxima[wholeServer]))
}

func (p *countedPool) RetireIdle(time.Duration, string) {}

func (p *countedPool) UsedAt() time.Time {
	p.calls.Add(1)
	return time.Now()
}

func (p *countedPool) HasEndpoint(topology.Endpoint) bool {
	p.calls.Add(1)
	return true
}

func (p *countedPool) DialMonitor(ctx context.Context, at topology.Endpoint) (*backend.Conn, error) {
	return backend.Dial(ctx, backend.Target{Host: at.Host, Port: at.Port, Database: "postgres", User: "postgres"})
}

func TestUnusedPoolsAddNoWorkToADialOrATick(t *testing.T) {
	server, err := pgtest.Start(pgtest.Options{})
	must(t, err)
	t.Cleanup(server.Stop)
	at := topology.Endpoint{Host: server.Host, Port: server.Port}
	cfg := new(config.Config)
	cfg.ServerBudget = 10
	tracker := New(cfg, nil, zap.NewNop())
	t.Cleanup(tracker.Close)

	const unused = 5000
	var calls atomic.Int64
	open := func(name string) (*countedPool, *Consumer) {
		p := &countedPool{calls: &calls}
		c := tracker.Open("role of "+name, p, p)
		c.Configure(&config.Database{Name: name, DBName: name}, 1)
		return p, c
	}
	work := func() (n int) {
		tracker.withLock(func() { n = tracker.visits + int(calls.Load()) })
		return n
	}
	sleeper, _ := open("sleeper")
	for i := range unused {
		_, c := open(strconv.Itoa(i))
		tracker.withLock(func() { c.noteLoginLocked(tracker.endpointAtLocked(at)) })
	}
	if work() > 10*unused {
		t.Errorf("%d steps to open %d pools", work(), unused)
	}
	tracker.tick()

	before := work()
	for i := range 5 {
		p, c := open("new " + strconv.Itoa(i))
		conn, err := c.Dial(t.Context(), at, Pooled, func(ctx context.Context) (*backend.Conn, error) { return p.DialMonitor(ctx, at) })
		must(t, err)
		t.Cleanup(func() { conn.Close(time.Minute) })
		tracker.tick()
	}
	if steps := work() - before; steps >= unused {
		t.Errorf("%d steps for five dials and ticks beside %d unused pools", steps, unused)
	}

	sleeper.demand.Store(3)
	sleeper.notify()
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	defer stop()
	must(t, wait.Until(ctx, func() bool { return sleeper.budget.Load() == 10 }))
}
