package proxy

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"go.uber.org/zap"

	"pooler/internal/observe/stats"
	"pooler/internal/proto"
)

// guest is a connection that has logged in and has no session: a console or a replication stream. Its arrival's
// goroutine serves it.
type guest struct {
	id uint64
	origin
	key             cancelKey
	database, user  string
	applicationName string
	replication     string // "logical", "physical", or empty for a console
	since           time.Time

	ctx    context.Context // ends with the reason why it must go
	end    context.CancelCauseFunc
	cancel func() // serves a cancel request

	server atomic.Pointer[stats.Socket] // of a stream, once it is connected
}

func (a *arrival) newGuest(database string) *guest {
	g := &guest{id: a.proxy.lastID.Add(1), origin: a.origin, database: database, user: a.startup.User, since: a.since}
	for _, setting := range a.startup.Settings {
		if setting.Name == applicationName {
			g.applicationName = setting.Value
		}
	}
	g.ctx, g.end = context.WithCancelCause(a.proxy.ctx)
	return g
}

func (a *arrival) queueGreeting(g *guest, parameters []proto.Setting) {
	for _, parameter := range parameters {
		a.handshake.Queue(&pgproto3.ParameterStatus{Name: parameter.Name, Value: parameter.Value})
	}
	a.handshake.Queue(g.key.message(), &pgproto3.ReadyForQuery{TxStatus: proto.Idle})
}

// addGuest needs p.mu.
func (p *Proxy) addGuest(g *guest, minor int) {
	g.key = p.newKey(minor)
	p.guests[g.key.index()] = g
	p.countUser(g.user, 1)
	p.serving.Add(1)
}

func (p *Proxy) removeGuest(g *guest) {
	g.end(nil)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.guests, g.key.index())
	p.countUser(g.user, -1)
	p.serving.Done()
}

// host logs a guest's coming and going around serve, whose error is the reason why it ended.
func (p *Proxy) host(g *guest, serve func() error) {
	fields := g.fields(g.id, g.database, g.user)
	if p.config().LogConnections {
		p.log.Info("client connected", append(fields, zap.String("tls", g.tls), zap.String("replication", g.replication))...)
	}
	reason := reasonGoodbye
	if err := serve(); err != nil {
		reason = err.Error()
	}
	if cause, ok := errors.AsType[*proto.Error](context.Cause(g.ctx)); ok {
		reason = cause.Message
	}
	if p.config().LogDisconnections {
		p.log.Info("client disconnected", append(fields, ending(reason, g.since)...)...)
	}
}

func (g *guest) row() stats.Socket {
	row := g.origin.row()
	row.ID, row.Database, row.User, row.ApplicationName = g.id, g.database, g.user, g.applicationName
	row.Replication, row.ConnectTime, row.State = g.replication, g.since, stats.StateIdle
	if server := g.server.Load(); server != nil {
		row.State, row.Link = stats.StateActive, server.ID
	} else if g.replication != "" {
		row.State, row.Wait = stats.StateWaiting, time.Since(g.since)
	}
	return row
}
