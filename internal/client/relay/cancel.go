package relay

import (
	"context"
	"time"

	"go.uber.org/zap"

	"pooler/internal/pool"
	"pooler/internal/process/wait"
)

const cancelUnconfirmed = "a cancel request may still reach it"

// Cancel serves a cancel request, and returns once that has reached the server, as PostgreSQL does.
//
// A server ignores a cancel request that comes before it has read the query. The client cannot know that its query has
// only just left the queue, so the request is then repeated a few times, for as long as that query runs.
func (c *client) Cancel() {
	const firstPause, lastPause = 100 * time.Millisecond, 800 * time.Millisecond
	sentAt := c.cancelOnce(0)
	for pause := firstPause; sentAt != 0 && pause <= lastPause && c.stillRunsAfter(pause, sentAt); pause *= 2 {
		c.cancelOnce(sentAt)
	}
}

func (c *client) stillRunsAfter(pause time.Duration, sentAt pool.Instant) (runs bool) {
	ctx, stop := context.WithTimeout(c.relay.pooler.Context, pause)
	defer stop()
	c.waitWhile(func() (<-chan struct{}, bool) {
		runs = c.runsLocked(sentAt)
		return ctx.Done(), runs && ctx.Err() == nil
	})
	return runs
}

// runsLocked reports whether the server has yet to answer the query that was sent at that time.
func (c *client) runsLocked(sentAt pool.Instant) bool {
	return c.state == stateActive && c.times.queryAt == sentAt && c.session.AwaitsServer()
}

// cancelOnce cancels only the query that was sent at a time, unless that is 0. It returns when the query was sent if the
// request may have overtaken it, and otherwise 0.
func (c *client) cancelOnce(only pool.Instant) (sentAt pool.Instant) {
	const lately = 5 * time.Second // An overloaded server can take seconds to read.
	var linked, batched *Backend
	c.update(func(e *event) {
		switch {
		case c.state.ended(), only != 0 && !c.runsLocked(only):
		case c.state == stateBatched:
			batched = c.backend
			batched.batch.markCanceled(c, 0)
		case c.session.Cancel():
			// The backend stays with this client meanwhile, so that the request cannot hit another.
			linked = c.backend
			linked.cancels++
			if t := &c.times; t.waited && t.requestAt <= t.linkedAt && e.now-t.queryAt < lately {
				sentAt = t.queryAt
			}
		case !c.session.NeedsBackend():
			c.leaveQueueLocked()
		}
	})
	if batched != nil && batched.batch.claimCancel() {
		batched.batch.sendCancel()
	}
	if linked == nil {
		return 0
	}
	err := linked.cancel(c.relay.pooler.Context)
	c.update(func(*event) {
		linked.cancels--
		if err != nil && c.linkedToLocked(linked) {
			linked.protocol.MarkCloseNeeded(cancelUnconfirmed)
		}
	})
	if err != nil {
		return 0
	}
	return sentAt
}

// CancelClient cancels the query of the client that is chosen, and reports whether there is one.
func (r *Relay) CancelClient(chosen func(id uint64) bool) bool {
	for _, c := range r.allClients() {
		if chosen(c.id) {
			c.Cancel()
			return true
		}
	}
	return false
}

func (b *Backend) cancel(ctx context.Context) error {
	pooler := b.relay.pooler
	b.pool.Home().Cancels.Add(1)
	defer b.pool.Home().Cancels.Add(-1)
	limited, stop := wait.WithTimeout(ctx, pooler.Config().CancelWaitTimeout)
	defer stop()
	err := b.login.Cancel(limited)
	if err != nil && ctx.Err() == nil {
		pooler.Log.Warn("could not cancel a query", append(b.fields(), zap.Error(err))...)
	}
	return err
}

// cancelRepeatedly stops a client's work, until ctx ends. One cancel request is not enough: it can come before the query
// begins, and more requests may follow. It calls landed after each that the server has taken.
func (b *Backend) cancelRepeatedly(ctx context.Context, landed func()) {
	for delay := 50 * time.Millisecond; b.cancel(ctx) == nil; delay = min(2*delay, time.Second) {
		landed()
		if !wait.For(ctx, time.After(delay)) {
			return
		}
	}
}
