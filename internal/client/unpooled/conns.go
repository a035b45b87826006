// Package unpooled serves the connections that share no backend: consoles, and replication connections. Each is served
// on the goroutine of its login.
package unpooled

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"go.uber.org/zap"

	"pooler/internal/client/cancelkey"
	"pooler/internal/client/login"
	"pooler/internal/observe/stats"
	"pooler/internal/process/instance"
	"pooler/internal/process/logging"
	"pooler/internal/proto"
	"pooler/internal/server/registry"
)

// Conns is all such connections of one pooler. Any goroutine may use it.
type Conns struct {
	pooler   *instance.Instance
	registry *registry.Registry
	keys     *cancelkey.Table

	mu    sync.Mutex
	conns map[*conn]struct{}
}

// conn is a console or a replication connection.
type conn struct {
	*login.Conn
	id       uint64
	key      cancelkey.Entry
	database string
	// replication is "logical", "physical", or empty for a console.
	replication string
	// ctx ends with the reason why the connection must go.
	ctx context.Context
	end context.CancelCauseFunc
	// server is the row of a replication connection's server side, once that is connected.
	server atomic.Pointer[stats.Socket]
}

// cancelFunc makes a function a cancelkey.Target.
type cancelFunc func()

func (f cancelFunc) Cancel() { f() }

// New returns an empty set.
func New(pooler *instance.Instance, registry *registry.Registry, keys *cancelkey.Table) *Conns {
	return &Conns{pooler: pooler, registry: registry, keys: keys, conns: map[*conn]struct{}{}}
}

func (cs *Conns) newConn(from *login.Conn, database string) *conn {
	c := &conn{Conn: from, id: cs.pooler.NextID(), database: database}
	c.ctx, c.end = context.WithCancelCause(cs.pooler.Context)
	return c
}

// add lists the connection if join succeeds. Both happen under the lock, so that a shutdown sees all that have joined.
func (cs *Conns) add(c *conn, cancel cancelFunc, join func() error) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if err := join(); err != nil {
		c.end(nil)
		return err
	}
	c.key.Target = cancel
	cs.keys.Add(&c.key, c.Startup.Minor, c.Config.PeerID)
	cs.conns[c] = struct{}{}
	return nil
}

func (cs *Conns) remove(c *conn) {
	c.end(nil)
	cs.keys.Remove(c.key.Key)
	cs.mu.Lock()
	defer cs.mu.Unlock()
	delete(cs.conns, c)
}

func (cs *Conns) all() []*conn {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return slices.Collect(maps.Keys(cs.conns))
}

// Len counts the connections.
func (cs *Conns) Len() int { return len(cs.all()) }

// serve completes the login with these parameters, and runs work, whose error is the reason why the connection ended.
func (cs *Conns) serve(c *conn, parameters []proto.Setting, work func() error) error {
	for _, parameter := range parameters {
		c.Handshake.Queue(&pgproto3.ParameterStatus{Name: parameter.Name, Value: parameter.Value})
	}
	c.Handshake.Queue(c.key.Message(), &pgproto3.ReadyForQuery{TxStatus: proto.Idle})
	c.Net.SetDeadline(time.Time{})
	if err := c.Handshake.Flush(); err != nil {
		return err
	}
	if cs.pooler.Config().LogConnections {
		cs.pooler.Log.Info("client connected", append(c.fields(), zap.String("tls", c.Origin.TLS), zap.String("replication", c.replication))...)
	}
	reason := "client close request"
	if err := work(); err != nil {
		reason = err.Error()
	}
	if cause, ok := errors.AsType[*proto.Error](context.Cause(c.ctx)); ok {
		reason = cause.Message
	}
	if cs.pooler.Config().LogDisconnections {
		cs.pooler.Log.Info("client disconnected", logging.Disconnect(c.fields(), reason, c.Since)...)
	}
	return nil
}

// Kill ends the chosen connections, and returns their IDs.
func (cs *Conns) Kill(reason *proto.Error, chosen func(stats.Socket) bool) (ids []uint64) {
	for _, c := range cs.all() {
		if chosen(c.row()) {
			ids = append(ids, c.id)
			c.end(reason)
		}
	}
	return ids
}

// Rows returns the connections' rows for SHOW CLIENTS and for SHOW SERVERS.
func (cs *Conns) Rows() (clients, servers []stats.Socket) {
	for _, c := range cs.all() {
		clients = append(clients, c.row())
		if server := c.server.Load(); server != nil {
			servers = append(servers, *server)
		}
	}
	return clients, servers
}

// Staying describes the replication connections for the views of a newer process.
func (cs *Conns) Staying() (rows []stats.Staying) {
	for _, c := range cs.all() {
		if c.replication != "" {
			rows = append(rows, stats.Staying{Client: c.row(), Backend: c.server.Load()})
		}
	}
	return rows
}

func (c *conn) fields() []zap.Field { return c.Origin.Fields(c.id, c.database, c.Startup.User) }

func (c *conn) row() stats.Socket {
	row := c.Origin.Row(c.id, c.database, c.Startup.User)
	row.Replication, row.ConnectTime = c.replication, c.Since
	for _, setting := range c.Startup.Settings {
		if setting.Name == proto.ApplicationName {
			row.ApplicationName = setting.Value
		}
	}
	if server := c.server.Load(); server != nil {
		row.State, row.Link = stats.StateActive, server.ID
	} else if c.replication != "" {
		row.State, row.Wait = stats.StateWaiting, time.Since(c.Since)
	}
	return row
}
