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
	// samples is the number of the latest sample in history, among those of the registry.
	samples int64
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

// HeldTime is all the backend time that the pool's clients have had.
func (m *Meter) HeldTime() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.held.Total()
}

// History lets read look at the pool's history.
func (p *Pool) History(read func(*advice.History)) {
	m := &p.Meter
	m.mu.Lock()
	defer m.mu.Unlock()
	m.catchUpLocked(p.registry.samples.Load())
	read(&m.history)
}

// catchUpLocked records the samples up to a number, for which the pool was not in use.
func (m *Meter) catchUpLocked(number int64) {
	if number > m.samples {
		m.history.AddQuiet(int(number - m.samples))
		m.samples = number
	}
}

// sample adds the time that has elapsed since the sample before to the pool's history, and reports whether it was busy.
func (p *Pool) sample(number int64, elapsed time.Duration) bool {
	m, totals, waiting := &p.Meter, p.Counters.Load(), p.Backends.Snapshot().Waiting
	m.mu.Lock()
	defer m.mu.Unlock()
	mean := func(spent time.Duration) float32 { return float32(spent.Seconds() / elapsed.Seconds()) }
	waited := time.Duration(totals.WaitTime - m.lastTotals.WaitTime)
	sample := stats.Sample{
		Rate:     float32(float64(totals.Transactions-m.lastTotals.Transactions) / elapsed.Seconds()),
		Wait:     float32(waited.Seconds() / float64(max(totals.Assignments-m.lastTotals.Assignments, 1))),
		Waiters:  float32(waiting),
		Backends: mean(m.held.Total() - m.lastHeld.Total()),
		Idle:     mean(m.held.Idle - m.lastHeld.Idle),
		Pinned:   mean(m.held.Pinned - m.lastHeld.Pinned),
	}
	m.catchUpLocked(number - 1)
	m.history.Add(sample)
	m.samples, m.lastHeld, m.lastTotals = number, m.held, totals
	return sample != stats.Sample{}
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
