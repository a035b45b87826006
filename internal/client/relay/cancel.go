package relay

import (
	"context"
	"time"

	"go.uber.org/zap"

	"pooler/internal/process/wait"
)

const cancelUnconfirmed = "a cancel request may still reach it"

// Cancel serves a cancel request, and returns once that has reached the server, as PostgreSQL does.
func (c *client) Cancel() {
	var linked, batched *Backend
	c.update(func(*event) {
		switch {
		case c.state.ended():
		case c.state == stateBatched:
			batched = c.backend
			batched.batch.markCanceled(c, 0)
		case c.session.Cancel():
			// The backend stays with this client meanwhile, so that the request cannot hit another.
			linked = c.backend
			linked.cancels++
		case !c.session.NeedsBackend():
			c.leaveQueueLocked()
		}
	})
	if batched != nil && batched.batch.claimCancel() {
		batched.batch.sendCancel()
	}
	if linked == nil {
		return
	}
	err := linked.cancel(c.relay.pooler.Context)
	c.update(func(*event) {
		linked.cancels--
		if err != nil && c.linkedToLocked(linked) {
			linked.protocol.MarkCloseNeeded(cancelUnconfirmed)
		}
	})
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
