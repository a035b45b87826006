package proxy

import (
	"context"
	"time"

	"pooler/internal/process/wait"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/notify"
	"pooler/internal/session/connstate"
)

const listenerName = "pooler listener"

// subscribe hands the session's channels to the database's shared connection. The caller holds c.mu.
func (c *client) subscribe() {
	if g := c.route.group; c.reason == "" {
		c.subscribed = true
		g.database.hub.Subscribe(c, c.session.Channels(), g.dialListener)
	}
}

// Subscribed lets the client's LISTEN be acknowledged.
func (c *client) Subscribed() {
	c.act(func(t *turn) {
		if c.move != nil {
			c.move.subscribed <- struct{}{}
		} else {
			c.session.Subscribed(t.plan)
		}
	})
}

// Notify takes notifications from the shared connection.
func (c *client) Notify(batch []notify.Notification) {
	c.act(func(t *turn) {
		if c.move != nil {
			batch = c.move.sift(batch)
		}
		c.deliver(batch, t)
	})
}

func (c *client) deliver(batch []notify.Notification, t *turn) {
	unsent := c.conn.Backlog()
	for _, n := range batch {
		c.session.Notify(connstate.Notification(n), unsent, t.plan)
	}
}

// Lost ends a client that can no longer be sure of its notifications.
func (c *client) Lost(err error) {
	c.act(func(t *turn) {
		if len(c.session.Channels()) > 0 {
			c.fail(listenerLost(err), t)
		} else {
			c.session.Subscribed(t.plan)
		}
	})
}

// dropListeners is for when the database's name may lead to another server, whose notifications they would miss.
func (db *database) dropListeners(reason string) {
	db.hub.Break(proto.Fatalf(proto.AdminShutdown, "%s", reason))
}

// dialListener opens the shared connection, which passes text on unconverted.
func (g *group) dialListener(ctx context.Context) (*backend.Conn, error) {
	const pause = 100 * time.Millisecond
	ctx, stop := wait.WithTimeout(ctx, g.proxy.config().ServerConnectTimeout)
	defer stop()
	for {
		conn, at, err := g.dial(ctx, purpose{settings: []proto.Setting{
			{Name: "client_encoding", Value: "SQL_ASCII"}, {Name: applicationName, Value: listenerName},
		}})
		if !backend.Temporary(err) {
			g.proxy.mu.Lock()
			defer g.proxy.mu.Unlock()
			g.database.listensAt = at
			return conn, err
		}
		if !wait.For(ctx, time.After(pause)) {
			return nil, err
		}
	}
}
