package proxy

import (
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"go.uber.org/zap"

	"pooler/internal/admin"
	"pooler/internal/config"
	"pooler/internal/proto"
)

// consoleName is the database and user under which PgBouncer lists its console.
const consoleName = "pgbouncer"

// console is an operator's connection. It is immutable.
type console struct {
	id uint64
	origin
	user            string
	applicationName string
	since           time.Time
}

func (p *Proxy) accessOf(user string) admin.Access {
	switch cfg := p.config(); {
	case cfg.AuthType == config.AuthAny, slices.Contains(cfg.AdminUsers, user):
		return admin.AdminAccess
	case slices.Contains(cfg.StatsUsers, user):
		return admin.StatsAccess
	}
	return admin.NoAccess
}

// serveConsole completes an operator's login, and serves the console until it ends.
func (a *arrival) serveConsole() error {
	p, h := a.proxy, a.handshake
	c := &console{id: p.lastID.Add(1), origin: a.origin, user: a.startup.User, since: a.since}
	if p.accessOf(c.user) == admin.NoAccess {
		return proto.Fatalf(proto.InsufficientPrivilege, "not allowed").
			WithHint("The console is for admin_users and stats_users.")
	}
	for _, setting := range a.startup.Settings {
		if setting.Name == applicationName {
			c.applicationName = setting.Value
		}
	}
	for _, parameter := range admin.Parameters() {
		h.Queue(&pgproto3.ParameterStatus{Name: parameter.Name, Value: parameter.Value})
	}
	h.Queue(&pgproto3.BackendKeyData{SecretKey: newCancelKey(a.startup.Minor)}, &pgproto3.ReadyForQuery{TxStatus: proto.Idle})
	if err := p.addConsole(c); err != nil {
		return err
	}
	defer p.removeConsole(c)
	if err := h.Flush(); err != nil {
		return err
	}
	if err := a.conn.SetDeadline(time.Time{}); err != nil {
		return err
	}
	log := p.log.With(zap.String("client", addressOf(c.remote)), zap.String("database", consoleName), zap.String("user", c.user))
	if a.config.LogConnections {
		log.Info("client connected")
	}
	reason := "client close request"
	if err := admin.Serve(p.ctx, h, p, func() admin.Access { return p.accessOf(c.user) }); err != nil {
		reason = err.Error()
	}
	if p.config().LogDisconnections {
		log.Info("client disconnected", zap.String("reason", reason))
	}
	return nil
}

func (p *Proxy) addConsole(c *console) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopping != nil {
		return shuttingDown()
	}
	p.consoles[c] = struct{}{}
	p.serving.Add(1)
	return nil
}

func (p *Proxy) removeConsole(c *console) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.consoles, c)
	p.serving.Done()
}
