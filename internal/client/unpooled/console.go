package unpooled

import (
	"context"
	"errors"
	"slices"
	"time"

	"pooler/internal/admin"
	"pooler/internal/client/login"
	"pooler/internal/config"
	"pooler/internal/process/instance"
	"pooler/internal/proto"
)

// ServeConsole completes an operator's login, and serves the console until it ends.
func (cs *Conns) ServeConsole(from *login.Conn, commands admin.Pooler) error {
	// A console that must go gets this long to read its error.
	const closeTimeout = 200 * time.Millisecond
	user := from.Startup.User
	// A reload may change the access of a console that is open.
	access := func() admin.Access {
		switch cfg := cs.pooler.Config(); {
		case from.IsOwner, slices.Contains(cfg.AdminUsers, user):
			return admin.AdminAccess
		case cfg.AuthType == config.AuthAny, cfg.IsStatsUser(user):
			return admin.StatsAccess
		}
		return admin.NoAccess
	}
	if access() == admin.NoAccess {
		return proto.Fatalf(proto.InsufficientPrivilege, "not allowed").WithHint("The console is for admin_users and stats_users.")
	}
	c := cs.newConn(from, config.ConsoleName)
	console := admin.NewConsole(c.Handshake, commands, access, &cs.registry.ConsoleCounters, func(name string) {
		cs.pooler.Log.Info(name+" command issued", c.fields()...)
	})
	err := cs.add(c, console.Cancel, func() error {
		if c.ctx.Err() != nil {
			return instance.ShuttingDown()
		}
		return cs.registry.JoinConsole(user, access() == admin.AdminAccess)
	})
	if err != nil {
		return err
	}
	defer cs.remove(c)
	defer cs.registry.LeaveConsole(user)
	cs.registry.ConsoleCounters.Logins.Add(1)
	// Nothing else frees a write to an operator who does not read.
	defer context.AfterFunc(c.ctx, func() { c.Net.SetWriteDeadline(time.Now().Add(closeTimeout)) })()
	err = cs.serve(c, admin.Parameters(), func() error { return console.Serve(c.ctx) })
	if killed, ok := errors.AsType[*proto.Error](context.Cause(c.ctx)); ok && cs.pooler.Context.Err() == nil {
		c.Handshake.QueueBytes(killed.Append(nil))
		_ = c.Handshake.Flush() // The reason is logged either way.
	}
	return err
}
