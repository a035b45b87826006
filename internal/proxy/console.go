package proxy

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/admin"
	"pooler/internal/config"
	"pooler/internal/proto"
)

// consoleName is the database and user under which PgBouncer lists its console.
const consoleName = "pgbouncer"

// consolePatience is how long a console that must go gets to read our last words.
const consolePatience = 200 * time.Millisecond

func (p *Proxy) accessOf(user string) admin.Access {
	switch cfg := p.config(); {
	case slices.Contains(cfg.AdminUsers, user):
		return admin.AdminAccess
	case cfg.AuthType == config.AuthAny, slices.Contains(cfg.StatsUsers, user):
		return admin.StatsAccess
	}
	return admin.NoAccess
}

// isOwner reports whether this is the pooler's own Unix user at the console, who could read its files anyway.
func (a *arrival) isOwner() bool {
	if a.startup.User != consoleName || !a.config.IsConsole(a.startup.Database) || !a.origin.isUnix() {
		return false
	}
	uid, err := a.peerUID()
	return err == nil && int(uid) == os.Getuid()
}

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
	for _, parameter := range admin.Parameters() {
		h.Queue(&pgproto3.ParameterStatus{Name: parameter.Name, Value: parameter.Value})
	}
	h.Queue(g.key.message(), &pgproto3.ReadyForQuery{TxStatus: proto.Idle})
	p.consoleCounters.Logins.Add(1)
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
