package relay

import (
	"sync/atomic"
	"time"

	"pooler/internal/observe/advice"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/session"
)

// times has the moments that a client's statistics and timeouts count from. 0 means that nothing is under way.
type times struct {
	// requestAt is when the latest bytes came from the client, and activeAt when the latest came from it or for it.
	requestAt, activeAt           pool.Instant
	waitingAt, linkedAt, pinnedAt pool.Instant
	queryAt, transactionAt        pool.Instant

	// held is the backend time that has not been collected, up to holdingSince.
	held         advice.Held
	holdingSince pool.Instant
	holding      holding
	// waited is set if the client has queued for its backend, and peerChecked if its socket has been looked at since requestAt.
	waited, peerChecked bool
	// replied counts the bytes sent to the client since it was last given a backend, up to shortReply.
	replied uint32
}

// shortReply is the size up to which a reply does not hold up a batch.
const shortReply = 64 << 10

// holding is what a client keeps a backend for.
type holding uint8

const (
	notHolding holding = iota
	heldActive
	// heldIdle is inside a transaction, and heldPinned between transactions, which is also how session mode keeps one.
	heldIdle
	heldPinned
	// heldOnStandby takes nothing of the primary's pool.
	heldOnStandby
)

// holdingLocked leaves out a batched request, which is charged for its own part of the time when its reply is complete.
func (c *client) holdingLocked() holding {
	if !c.state.linked() {
		return notHolding
	}
	switch activity := c.session.Activity(); {
	case c.backend.standby != nil:
		return heldOnStandby
	case activity == session.IdleInTransaction:
		return heldIdle
	case activity == session.Idle && !c.backend.protocol.Lingering():
		return heldPinned
	}
	return heldActive
}

// hold charges the time since the last call to what the client was doing then.
func (t *times) hold(next holding, now pool.Instant) {
	switch elapsed := max(now-t.holdingSince, 0); t.holding {
	case heldActive:
		t.held.Active += elapsed
	case heldIdle:
		t.held.Idle += elapsed
	case heldPinned:
		t.held.Pinned += elapsed
	}
	t.holding, t.holdingSince = next, max(now, t.holdingSince)
}

// assigned ends the wait for a backend, and returns its length.
func (t *times) assigned(counters *stats.Counters, ticket *pool.Ticket, forLogin bool, now pool.Instant) (waited time.Duration) {
	if t.waitingAt != 0 {
		waited = now - t.waitingAt
		add(&counters.WaitTime, int64(waited))
	}
	if !forLogin {
		counters.Assignments.Add(1)
		counters.Waits.Observe(waited)
	}
	t.waited, t.waitingAt = t.waitingAt != 0 && t.waitingAt == ticket.Since(), 0
	t.linkedAt, t.replied = now, 0
	return max(waited, 0)
}

// waitAgain gives a request that has not run after all its old place in the queue, and its old timeout.
func (t *times) waitAgain(ticket *pool.Ticket) {
	if t.waited {
		t.waitingAt = ticket.Since()
	}
}

func (t *times) count(counters *stats.Counters, counts session.Counts, activity session.Activity, now pool.Instant) {
	if counts != (session.Counts{}) {
		add(&counters.Queries, counts.Queries)
		add(&counters.Transactions, counts.Transactions)
		add(&counters.ClientParses, counts.ClientParses)
		add(&counters.ServerParses, counts.ServerParses)
		add(&counters.Binds, counts.Binds)
		add(&counters.Misses, counts.Misses)
	}
	running := activity == session.Running
	addInterval(&t.queryAt, &counters.QueryTime, &counters.QueryTimes, counts.Queries > 0 || !running, running, now)
	addInterval(&t.transactionAt, &counters.TransactionTime, &counters.TransactionTimes, counts.Transactions > 0, running || activity == session.IdleInTransaction, now)
}

// addInterval adds the time since start to total if an interval is over, and begins one if work is running.
func addInterval(start *pool.Instant, total *atomic.Int64, histogram *stats.Histogram, over, running bool, now pool.Instant) {
	if over && *start != 0 {
		add(total, int64(now-*start))
		histogram.Observe(now - *start)
		*start = 0
	}
	if running && *start == 0 {
		*start = now
	}
}

// add spares the shared cache line a write of nothing. An interval is negative when an event read the clock early.
func add(counter *atomic.Int64, n int64) {
	if n > 0 {
		counter.Add(n)
	}
}
