package proxy

import (
	"sync"
	"time"

	"pooler/internal/observe/advice"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/proto"
)

// meters holds what the janitor has gathered from the clients' stopwatches.
type meters struct {
	mu        sync.Mutex // no other lock is taken under it; it also guards each group's meter
	ledger    advice.HoldTimes
	sampledAt pool.Instant
}

// meter is one pool's part of the meters.
type meter struct {
	held   advice.Held // since the pool was made
	record advice.History
	hits   int64 // of prepared statements, as last reported

	// As they were at the latest sample.
	lastHeld   advice.Held
	lastTotals stats.Totals
}

// collect moves a client's backend time to its pool and to the ledger.
func (c *client) collect(now pool.Instant) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock.hold(c.holding(), now)
	held := advice.Held{Active: c.clock.held[heldActive], Idle: c.clock.held[heldIdle], Pinned: c.clock.held[heldPinned]}
	if held == (advice.Held{}) {
		return
	}
	clear(c.clock.held[:])
	m := &c.proxy.meters
	m.mu.Lock()
	defer m.mu.Unlock()
	c.route.group.meter.held.Add(held)
	m.ledger.Add(c.who(), held)
}

// who needs c.mu.
func (c *client) who() advice.HolderKey {
	name := c.applicationName()
	who := advice.HolderKey{Database: c.route.group.database.name, User: c.route.user, ApplicationName: proto.CutName(name), Addr: "unix"}
	if !c.isUnix() {
		who.Addr = c.ip().String()
	}
	return who
}

// sample ends a second for every pool, once the clients have been collected from.
func (p *Proxy) sample(now pool.Instant) {
	groups := p.groupsOf("")
	waiting := make([]int, len(groups))
	for i, g := range groups {
		waiting[i] = g.pool.Snapshot().Waiting
	}
	m := &p.meters
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ledger.Advance(now)
	elapsed := now - m.sampledAt
	m.sampledAt = now
	for i, g := range groups {
		g.meter.sample(g.counters.Load(), waiting[i], elapsed)
	}
}

func (m *meter) sample(totals stats.Totals, waiting int, elapsed time.Duration) {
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
	m.record.Add(sample)
	m.lastHeld, m.lastTotals = m.held, totals
}
