package proxy

import (
	"context"
	"time"

	"go.uber.org/zap"

	"pooler/internal/process/wait"
)

// cancel serves a cancel request, and returns once it has landed, as PostgreSQL does.
func (p *Proxy) cancel(key cancelKey) {
	if own := p.config().PeerID; own > 0 && key.peerID() != own {
		if err := p.forward(key); err != nil {
			p.log.Warn("could not forward a cancel request", zap.Error(err))
		}
		return
	} else if own > 0 {
		key.secret[3] |= hopsMask
	}
	if p.cancelHere(key) {
		return
	}
	// Its client may be with the old process, or on its way from there.
	if s := p.succession.Load(); s != nil {
		s.cancel(key)
		if p.cancelHere(key) {
			return
		}
	}
	p.ledger.Cancel(key.appendTo(nil))
}

// cancelHere reports whether the key is one of this process's.
func (p *Proxy) cancelHere(key cancelKey) bool {
	p.mu.Lock()
	c, g := p.clients[key.index()], p.guests[key.index()]
	p.mu.Unlock()
	switch {
	case c != nil && c.key.equal(key):
		c.cancel()
	case g != nil && g.key.equal(key):
		g.cancel()
	default:
		p.log.Debug("a cancel request has an unknown key")
		return false
	}
	return true
}

func (c *client) cancel() {
	var s, ridden *server
	c.act(func(*turn) {
		ridden = c.riding
		if ridden != nil {
			ridden.cancelRide(c, c.reason != "")
		} else if c.reason == "" && c.session.Cancel() {
			// The backend stays with this client, so that the signal cannot hit another.
			s = c.server
			s.cancels++
		} else if !c.session.NeedsBackend() {
			c.leaveQueue()
		}
	})
	if ridden != nil && ridden.claimSignal() {
		ridden.signal(c.proxy.ctx)
	}
	if s == nil {
		return
	}
	err := s.cancel(c.proxy.ctx)
	c.act(func(*turn) {
		s.cancels--
		if err != nil && c.server == s {
			s.state.MarkCloseNeeded("a cancel request may still reach it")
		}
	})
}

func (s *server) cancel(ctx context.Context) error {
	g := s.group
	g.cancels.Add(1)
	defer g.cancels.Add(-1)
	limited, stop := wait.WithTimeout(ctx, g.proxy.config().CancelWaitTimeout)
	defer stop()
	err := s.login.Cancel(limited)
	if err != nil && ctx.Err() == nil {
		g.proxy.log.Warn("could not cancel a query", append(s.fields(), zap.Error(err))...)
	}
	return err
}

// cancelUntilGone stops the work of a client that has left. One cancel is not enough: it can come before the query
// begins, and more requests may follow. While the server takes them, the backend still exists and keeps its slot.
func (s *server) cancelUntilGone(ctx context.Context) {
	for delay := 50 * time.Millisecond; s.cancel(ctx) == nil; delay = min(2*delay, time.Second) {
		s.conn.InterruptAfter(closePatience)
		if !wait.For(ctx, time.After(delay)) {
			return
		}
	}
}
