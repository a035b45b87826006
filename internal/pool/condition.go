package pool

import "time"

// Condition is what a diagnosis needs of a pool, beyond its Snapshot.
type Condition struct {
	Paused bool
	// Standstill is how long the queue has had no backend offered to it. It is zero while nobody waits.
	Standstill time.Duration
	// PinWaiters counts the clients that wait for room for a pin.
	PinWaiters int
	// DialError is nil unless the latest dial failed, which it did at DialFailedAt.
	DialError    error
	DialFailedAt Instant
	// LostAt is when a backend last ended that the pool had not retired. It is 0 if a dial has worked since.
	LostAt Instant
	// These say which quotas keep the pool below its size.
	AtDatabaseLimit, AtUserLimit, AtBudget bool
}

// Condition returns the pool's current condition.
func (p *Pool) Condition() Condition {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := Now()
	c := Condition{
		Paused: p.paused, PinWaiters: p.pins.waiters.len,
		DialError: p.backoff.err, DialFailedAt: p.backoff.failedAt, LostAt: p.lostAt,
	}
	c.Standstill = max(0, now-max(p.lastOffer, p.waiters.OldestSince(now)))
	if p.totalLocked() >= p.limits.Size {
		return c
	}
	c.AtDatabaseLimit = p.quotas[databaseQuota].free() <= 0
	c.AtUserLimit = p.quotas[userQuota].free() <= 0
	for _, q := range p.quotas[fixedQuotas:] {
		c.AtBudget = c.AtBudget || q.free() <= 0
	}
	return c
}

// NoteReachable takes the news that another connection reached the server at some moment. An earlier loss or outage is
// then over. The next dial that fails begins a new one.
func (p *Pool) NoteReachable(at Instant) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lostAt < at {
		p.lostAt = 0
	}
	if p.backoff.outage.err != nil && p.backoff.failedAt < at && !p.backoff.probing {
		p.backoff = noBackoff()
	}
}
