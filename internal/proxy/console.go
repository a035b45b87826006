package proxy

import (
	"context"
	"errors"
	"time"

	"pooler/internal/admin"
	"pooler/internal/proto"
)

// consoleName is the database and user under which PgBouncer lists its console.
const consoleName = "pgbouncer"

// consolePatience is how long a console that must go gets to read our last words.
const consolePatience = 200 * time.Millisecond

// serveConsole completes an operator's login, and serves the console until it ends.
func (a *arrival) serveConsole(owner bool) error {
	p, h, user := a.proxy, a.handshake, a.startup.User
	access := func() admin.Access {
		if owner {
			return admin.AdminAccess
		}
		return p.accessOf(user)
	}
	if access() == admin.NoAccess {
		return proto.Fatalf(proto.InsufficientPrivilege, "not allowed").
			WithHint("The console is for admin_users and stats_users.")
	}
	g := a.newGuest(consoleName)
	console := admin.NewConsole(h, p, access, &p.consoleCounters, func(name string) {
		p.log.Info(name+" command issued", g.fields(g.id, consoleName, user)...)
	})
	g.cancel = console.Cancel
	if err := p.addConsole(g, a.startup.Minor, access()); err != nil {
		g.end(nil)
		return err
	}
	defer p.removeGuest(g)
	p.consoleCounters.Logins.Add(1)
	a.queueGreeting(g, admin.Parameters())
	if err := h.Flush(); err != nil {
		return err
	}
	if err := a.conn.SetDeadline(time.Time{}); err != nil {
		return err
	}
	// Nothing else frees a write to an operator who does not read.
	defer context.AfterFunc(g.ctx, func() { _ = a.conn.SetWriteDeadline(time.Now().Add(consolePatience)) })()
	p.host(g, func() error { return console.Serve(g.ctx) })
	if killed, ok := errors.AsType[*proto.Error](context.Cause(g.ctx)); ok && p.ctx.Err() == nil {
		h.QueueBytes(killed.Append(nil))
		_ = h.Flush() // the reason is logged either way
	}
	return nil
}

// addConsole spares administrators the limits, so that they can always get in.
func (p *Proxy) addConsole(g *guest, minor int, access admin.Access) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return shuttingDown()
	}
	if access != admin.AdminAccess {
		if err := p.checkClientLimits(nil, p.consoles(), g.user); err != nil {
			return err
		}
	}
	p.addGuest(g, minor)
	return nil
}

// consoles needs p.mu.
func (p *Proxy) consoles() (n int) {
	for _, g := range p.guests {
		if g.replication == "" {
			n++
		}
	}
	return n
}
