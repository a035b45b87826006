package proxy

import (
	"sync/atomic"
	"time"

	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/session"
)

// stopwatch holds the moments that a client's statistics and timeouts count from. 0 means not under way.
type stopwatch struct {
	requestAt     pool.Instant // its latest bytes
	activeAt      pool.Instant // the latest bytes from it or for it
	waitingAt     pool.Instant
	linkedAt      pool.Instant
	pinnedAt      pool.Instant
	queryAt       pool.Instant
	transactionAt pool.Instant
	peerCheckedAt pool.Instant

	replied int // bytes since it was last given a backend

	holding holding
	heldAt  pool.Instant
	held    [notHolding]time.Duration // since it was last collected
}

// holding is what a client keeps a backend for.
type holding uint8

const (
	heldActive holding = iota
	heldIdle           // in a transaction
	heldPinned         // between transactions, which is also how session mode keeps one
	notHolding
)

// hold charges the time since the last call to what the client was doing then.
func (w *stopwatch) hold(kind holding, now pool.Instant) {
	if w.holding != notHolding && w.heldAt != 0 && now > w.heldAt {
		w.held[w.holding] += now - w.heldAt
	}
	w.holding, w.heldAt = kind, max(now, w.heldAt)
}

// holding needs c.mu. A rider is charged when it arrives, for its own part of the time.
func (c *client) holding() holding {
	switch activity := c.session.Activity(); {
	case c.server == nil:
		return notHolding
	case activity == session.IdleInTransaction:
		return heldIdle
	case activity == session.Idle && !c.server.state.Lingering():
		return heldPinned
	}
	return heldActive
}

func (w *stopwatch) count(counters *stats.Counters, counts session.Counts, activity session.Activity, now pool.Instant) {
	if counts != (session.Counts{}) {
		add(&counters.Queries, counts.Queries)
		add(&counters.Transactions, counts.Transactions)
		add(&counters.ClientParses, counts.ClientParses)
		add(&counters.ServerParses, counts.ServerParses)
		add(&counters.Binds, counts.Binds)
		add(&counters.Misses, counts.Misses)
	}
	running := activity == session.Running
	lap(&w.queryAt, &counters.QueryTime, &counters.QueryTimes, counts.Queries > 0 || !running, running, now)
	lap(&w.transactionAt, &counters.TransactionTime, &counters.TransactionTimes, counts.Transactions > 0, running, now)
}

// lap adds the time since start to total if an interval is over, and begins one if work is running.
func lap(start *pool.Instant, total *atomic.Int64, histogram *stats.Histogram, over, running bool, now pool.Instant) {
	if over && *start != 0 {
		add(total, int64(now-*start))
		histogram.Observe(now - *start)
		*start = 0
	}
	if running && *start == 0 {
		*start = now
	}
}

// add spares the shared cache line a write of nothing. An interval is negative when a turn read the clock early.
func add(counter *atomic.Int64, n int64) {
	if n > 0 {
		counter.Add(n)
	}
}
