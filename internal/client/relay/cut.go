package relay

import (
	"context"
	"time"

	"pooler/internal/pool"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
)

const (
	// CutTimeout is the longest that a client's fatal error waits for the outcome of its request.
	CutTimeout = 3 * time.Second
	// cutAnswerTimeout is how much of that is left once the server has taken a cancel request.
	cutAnswerTimeout = time.Second
)

// cutLocked ends the client with an error. A request that is running is canceled first, so that the error is true of it.
func (c *client) cutLocked(err *proto.Error, e *event) {
	switch {
	case c.session.IsCut():
	case c.state == stateActive && c.session.Cut(err, e.plan):
		b, sentAt := c.backend, c.times.requestAt
		c.relay.cutting.Add(1)
		c.relay.pooler.Go(func() {
			defer c.relay.cutting.Add(-1)
			c.awaitOutcome(b, err, sentAt)
		})
	default:
		c.failLocked(err, e)
	}
}

// awaitOutcome cancels until the session has ended the client, or until the server has taken too long.
func (c *client) awaitOutcome(b *Backend, err *proto.Error, sentAt pool.Instant) {
	ctx, stop := context.WithTimeout(context.Background(), CutTimeout)
	defer stop()
	c.relay.pooler.Go(func() {
		b.cancelRepeatedly(ctx, func() { time.AfterFunc(cutAnswerTimeout, stop) })
	})
	c.waitWhile(func() (<-chan struct{}, bool) { return ctx.Done(), !wait.Closed(ctx.Done()) })
	c.update(func(e *event) {
		if c.state.ended() {
			return
		}
		if c.times.activeAt <= sentAt {
			b.pool.Backends.RetireIdle(sentAt, silent)
		}
		unknown := *err
		unknown.Detail = "The server has not confirmed that the query was canceled. If it could commit, check whether it has."
		c.failLocked(&unknown, e)
	})
}

// Stopping reports whether a query may still have to be canceled, or a backend closed.
func (r *Relay) Stopping() bool {
	for _, b := range r.allBackends() {
		if b.closeReason.Load() != nil {
			return true
		}
	}
	return r.Cutting()
}

// Cutting reports whether a client's error waits for the outcome of its request.
func (r *Relay) Cutting() bool { return r.cutting.Load() > 0 }
