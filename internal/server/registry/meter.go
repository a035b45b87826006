package registry

import (
	"sync"
	"time"

	"pooler/internal/observe/advice"
	"pooler/internal/observe/stats"
)

// Meter measures for how long one pool's backends are held, and keeps the pool's history.
type Meter struct {
	mu      sync.Mutex
	held    advice.Held
	history advice.History
	// hits is the count of prepared statements found on their backend, as last reported.
	hits int64
	// lastHeld and lastTotals are as they were at the latest sample.
	lastHeld   advice.Held
	lastTotals stats.Totals
}

// Add takes one client's backend time.
func (m *Meter) Add(held advice.Held) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held.Add(held)
}

// History lets read look at the pool's history.
func (m *Meter) History(read func(*advice.History)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	read(&m.history)
}

// Sample adds the time that has elapsed since the last call to the pool's history.
func (p *Pool) Sample(elapsed time.Duration) {
	m, totals, waiting := &p.Meter, p.Counters.Load(), p.Backends.Snapshot().Waiting
	m.mu.Lock()
	defer m.mu.Unlock()
	mean := func(spent time.Duration) float32 { return float32(spent.Seconds() / elapsed.Seconds()) }
	waited := time.Duration(totals.WaitTime - m.lastTotals.WaitTime)
	m.history.Add(stats.Sample{
		Rate:     float32(float64(totals.Transactions-m.lastTotals.Transactions) / elapsed.Seconds()),
		Wait:     float32(waited.Seconds() / float64(max(totals.Assignments-m.lastTotals.Assignments, 1))),
		Waiters:  float32(waiting),
		Backends: mean(m.held.Total() - m.lastHeld.Total()),
		Idle:     mean(m.held.Idle - m.lastHeld.Idle),
		Pinned:   mean(m.held.Pinned - m.lastHeld.Pinned),
	})
	m.lastHeld, m.lastTotals = m.held, totals
}

func (p *Pool) usage() *stats.Usage {
	m := &p.Meter
	m.mu.Lock()
	defer m.mu.Unlock()
	usage := p.Counters.Usage()
	// A Describe can miss ahead of its Bind, and a counter must not step back.
	m.hits = max(m.hits, int64(usage.Binds-usage.Misses))
	usage.Hits = uint64(m.hits)
	usage.ActiveTime, usage.IdleTime, usage.PinnedTime = uint64(m.held.Active), uint64(m.held.Idle), uint64(m.held.Pinned)
	return &usage
}
