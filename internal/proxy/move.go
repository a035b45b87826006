package proxy

import (
	"context"
	"net"
	"slices"

	"pooler/internal/config"
	"pooler/internal/process/takeover"
	"pooler/internal/process/wait"
	"pooler/internal/server/notify"
)

// move is a client's state while two processes have its socket, and neither reads it. The client's lock guards it.
type move struct {
	parked  chan struct{} // closed once its goroutine has stopped reading
	decided chan struct{} // closed once it has gone or stays

	marker     string // see takeover.Client
	arriving   bool
	marked     chan struct{} // closed at the marker
	subscribed chan struct{} // gets the hub's answers
	later      []notify.Notification
}

func newMove() *move {
	return &move{parked: make(chan struct{}), decided: make(chan struct{}), marked: make(chan struct{}), subscribed: make(chan struct{}, 4)}
}

// freeze stops serving the client if it can move now. The caller holds c.mu.
func (c *client) freeze(h *handover) bool {
	if c.move != nil || c.finishing || c.staysFor == h || c.tls != "" || c.reason != "" || !c.session.Movable() || c.conn.Drained() != nil {
		return false
	}
	c.leaveQueue()
	if c.queue != nil {
		return false // a backend is on its way
	}
	c.move = newMove()
	c.conn.Interrupt()
	return true
}

// keepsBackend needs c.mu, as willMove does.
func (c *client) keepsBackend() bool {
	return c.pinned() || c.server != nil && c.route.options.Mode == config.SessionMode
}

// willMove reports whether a successor is about to take the client, which a drain then leaves alone.
func (c *client) willMove() bool {
	h := c.proxy.handover.Load()
	return c.move != nil || h != nil && c.staysFor != h && c.tls == "" && !c.keepsBackend() && (c.server != nil || c.session.Movable())
}

// park is for the client's goroutine when reading has ended. It reports whether to read again.
func (c *client) park() bool {
	c.mu.Lock()
	m := c.move
	c.finishing = m == nil
	c.mu.Unlock()
	if m == nil {
		return false
	}
	close(m.parked)
	<-m.decided
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reason == ""
}

// sift returns the notifications that this process is to deliver at once.
func (m *move) sift(batch []notify.Notification) (now []notify.Notification) {
	if !wait.Closed(m.marked) {
		at := slices.IndexFunc(batch, func(n notify.Notification) bool { return n.Channel == m.marker })
		now, batch = batch, nil
		if at >= 0 {
			now, batch = now[:at], now[at+1:]
			close(m.marked)
		}
	}
	m.later = append(m.later, batch...)
	if m.arriving {
		return nil
	}
	return now
}

// listenWith sets a frozen client's channels to its own and these, and waits until they are active.
func (c *client) listenWith(ctx context.Context, m *move, announce bool, extra ...string) bool {
	c.mu.Lock()
	g, alive := c.route.group, c.reason == ""
	if channels := slices.Concat(c.session.Channels(), extra); alive && announce {
		g.database.hub.SubscribeWithMarker(c, channels, m.marker, g.dialListener)
	} else if c.subscribed = c.subscribed || alive; alive {
		g.database.hub.Subscribe(c, channels, g.dialListener)
	}
	c.mu.Unlock()
	return alive && wait.For(ctx, m.subscribed)
}

// describe returns what the other process needs. The caller holds c.mu.
func (c *client) describe() takeover.Client {
	g := c.route.group
	state := takeover.Client{
		ID: c.id, Key: takeover.Key{PID: c.key.pid, Secret: c.key.secret}, Database: g.database.name, User: c.route.user,
		Process: c.process, Since: c.since, ServerUser: g.user, Credential: g.credential().Portable(),
		Session: c.session.Snapshot(), Input: slices.Clone(c.input.Bytes()), Marker: c.move.marker,
	}
	if tcp, ok := c.remote.(*net.TCPAddr); ok {
		state.Remote = tcp.AddrPort()
	}
	return state
}

// thaw serves a frozen client here from now on.
func (c *client) thaw(ctx context.Context, m *move) {
	<-m.parked // or its goroutine would find no move, and take the interrupt for the end
	listens := m.marker == "" || c.listenWith(ctx, m, false)
	c.act(func(t *turn) {
		c.move = nil
		if !listens {
			c.fail(listenerLost(context.DeadlineExceeded), t)
		}
		c.deliver(m.later, t)
		if c.reason == "" {
			c.conn.Resume()
		}
	})
	close(m.decided)
}

// letGo ends a frozen client without a word to it. It reports whether the client was still whole.
func (c *client) letGo(m *move, reason string) (whole bool) {
	c.act(func(t *turn) {
		whole = c.reason == ""
		c.end(reason, nil, t)
	})
	close(m.decided)
	return whole
}
