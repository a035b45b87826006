package proxy

import (
	"sync/atomic"

	"pooler/internal/pool"
	"pooler/internal/session"
	"pooler/internal/stats"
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
}

func (w *stopwatch) count(counters *stats.Counters, counts session.Counts, activity session.Activity, now pool.Instant) {
	if counts != (session.Counts{}) {
		add(&counters.Queries, counts.Queries)
		add(&counters.Transactions, counts.Transactions)
		add(&counters.ClientParses, counts.ClientParses)
		add(&counters.ServerParses, counts.ServerParses)
		add(&counters.Binds, counts.Binds)
	}
	running := activity == session.Running
	lap(&w.queryAt, &counters.QueryTime, counts.Queries > 0 || !running, running, now)
	lap(&w.transactionAt, &counters.TransactionTime, counts.Transactions > 0, running, now)
}

// lap adds the time since start to total if an interval is over, and begins one if work is running.
func lap(start *pool.Instant, total *atomic.Int64, over, running bool, now pool.Instant) {
	if over && *start != 0 {
		add(total, int64(now-*start))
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
