package unpooled

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"pooler/internal/client/login"
	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/registry"
	"pooler/internal/server/upstream"
)

// ServeReplication gives the connection a server connection of its own, and passes the bytes of both unread.
func (cs *Conns) ServeReplication(from *login.Conn) error {
	c := cs.newConn(from, from.Startup.Database)
	c.replication = "logical"
	if c.Startup.Replication == "true" {
		c.replication = "physical"
	}
	var connected atomic.Pointer[backend.Conn]
	cancel := func() {
		ctx, stop := wait.WithTimeout(c.ctx, cs.pooler.Config().CancelWaitTimeout)
		defer stop()
		if server := connected.Load(); server != nil {
			_ = server.Cancel(ctx) // A cancel request has no answer, and the connection is never reused.
		}
	}
	var route *registry.Route
	var places *pool.Pool
	err := cs.add(c, cancel, func() (err error) {
		route, places, err = cs.registry.JoinReplication(c.database, c.Startup.User, c.Credential)
		return err
	})
	if err != nil {
		return err
	}
	defer cs.remove(c)
	defer cs.registry.Leave(route)

	loginCtx, stop := wait.WithTimeout(c.ctx, c.Config.ClientLoginTimeout)
	defer stop()
	place, err := upstream.Borrow(loginCtx, places)
	if err != nil {
		return registry.WaitError(err)
	}
	defer place.Close()
	dialCtx, stop := wait.WithTimeout(loginCtx, c.Config.ServerConnectTimeout)
	defer stop()
	dialer := route.Home().Dialer
	server, at, err := dialer.Dial(dialCtx, upstream.Purpose{Settings: c.Settings(), Replication: c.Startup.Replication})
	if err != nil {
		return serverRefused{registry.WaitError(err)}
	}
	defer server.Net.Close()
	if err := cs.runConnectQuery(dialCtx, c, dialer, server); err != nil {
		return serverRefused{registry.WaitError(err)}
	}
	// The server connection would never come free, so it is cut once it is out of date.
	cs.pooler.Go(func() {
		for !place.CloseNeeded() && dialer.CloseReason(at) == "" && c.ctx.Err() == nil {
			wait.For(c.ctx, time.After(100*time.Millisecond))
		}
		c.end(proto.Fatalf(proto.AdminShutdown, upstream.Reconfigured))
	})
	connected.Store(server)
	row := upstream.Row(server, cs.pooler.NextID(), c.database, time.Now())
	row.Link, row.Replication, row.ApplicationName = c.id, c.replication, c.row().ApplicationName
	c.server.Store(&row)
	defer c.server.Store(nil) // PAUSE returns once the place is free, and the row must be gone by then.
	return cs.serve(c, server.Parameters, func() error { return cs.pipe(c.ctx, c.Net, c.Handshake.Reader(), server.Net) })
}

// serverRefused has PgBouncer's reason for the log, where the cause is on the server's line. The client hears both.
type serverRefused struct{ cause *proto.Error }

func (serverRefused) Error() string { return upstream.LoginFailed }

func (r serverRefused) Unwrap() error {
	reply := *r.cause
	reply.Message = "server " + upstream.LoginFailed + ": " + reply.Message
	return &reply
}

// runConnectQuery leaves out physical replication, where the server takes no SQL.
func (cs *Conns) runConnectQuery(ctx context.Context, c *conn, dialer *upstream.Dialer, server *backend.Conn) error {
	sql := dialer.ConnectQuery()
	if sql == "" || c.replication != "logical" {
		return nil
	}
	_, err := server.Query(ctx, sql)
	if failure, ok := errors.AsType[*proto.Error](err); ok && !failure.IsFatal() {
		cs.pooler.Log.Warn("connect_query failed", append(dialer.Fields(), zap.String("reason", failure.Message))...)
		return nil
	}
	return err
}

// pipe returns when the server has closed, or is given up.
func (cs *Conns) pipe(ctx context.Context, client net.Conn, fromClient io.Reader, server net.Conn) error {
	interrupt := func() {
		client.SetDeadline(time.Now())
		server.SetDeadline(time.Now())
	}
	defer context.AfterFunc(ctx, interrupt)()
	sent := make(chan struct{})
	cs.pooler.Go(func() {
		defer close(sent)
		_, _ = io.Copy(server, fromClient) // However the client has gone, the server is told next.
		if half, ok := server.(interface{ CloseWrite() error }); ok && ctx.Err() == nil {
			_ = half.CloseWrite()
			server.SetDeadline(time.Now().Add(instance.CloseTimeout))
		}
	})
	_, err := io.Copy(client, server)
	interrupt()
	<-sent
	return err
}
