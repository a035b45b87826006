package relay

import (
	"pooler/internal/netio"
	"pooler/internal/process/wait"
)

const (
	// maxStalledInput is how far a client may write ahead of a request that cannot be sent yet.
	maxStalledInput = 256 << 10
	// maxUnread is how much of its earlier replies a linked client may leave unread, and still be read from.
	maxUnread = 1 << 20
)

// Receive takes the client's bytes.
func (c *client) Receive(data []byte) netio.Next {
	if resumed := c.relay.registry.Suspension(); resumed != nil {
		c.waitWhile(func() (<-chan struct{}, bool) { return resumed, !wait.Closed(resumed) })
	}
	next, congested := c.receive(data)
	if congested {
		c.waitWhile(c.congestionLocked)
		return netio.Again
	}
	return next
}

func (c *client) receive(data []byte) (next netio.Next, congested bool) {
	e := c.relay.newEvent()
	defer c.relay.endEvent(&e)
	c.mu.Lock()
	defer c.unlock(&e)
	c.route.Home().Counters.Received.Add(int64(len(data)))
	c.times.requestAt, c.times.activeAt = e.now, e.now
	c.stack.small, c.times.peerChecked = false, false
	answered := c.advanceLocked(data, &e)
	if c.state.ended() {
		return netio.Stop, false
	}
	next = netio.Again
	if midMessage := c.input.Len() > 0 && !c.session.Stalled(); !midMessage && (answered || c.session.WillAnswer()) {
		next = netio.Wait
	}
	_, congested = c.congestionLocked()
	return next, congested
}

// congestionLocked reports whether reading more would pile bytes up, and perhaps a channel that closes when that passes.
func (c *client) congestionLocked() (drained <-chan struct{}, congested bool) {
	if c.state == stateFrozen {
		return nil, false // The goroutine must get back to its read, which is interrupted.
	}
	linked := c.state.linked()
	if linked {
		drained = c.backend.out.Drained()
	}
	// A linked backend holds back its replies instead, so that a client may write as far ahead as on a direct connection.
	if drained == nil && (!linked || c.conn.Backlog() > maxUnread) {
		drained = c.conn.Drained()
	}
	return drained, drained != nil || c.session.Stalled() && c.input.Len() >= maxStalledInput
}

// waitWhile blocks until the condition, which runs under the lock, is false or the client has ended. The condition is
// checked again after each event, and when the channel that it gives closes.
func (c *client) waitWhile(condition func() (<-chan struct{}, bool)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.state.ended() {
		signal, holds := condition()
		if !holds {
			return
		}
		c.awaitChangeLocked(signal)
	}
}
