package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"pooler/internal/auth"
	"pooler/internal/pool"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
)

// A replication connection gets a server connection of its own, and its bytes pass unread. It waits for a seat, which
// is a place in a pool with no connection behind it, so that sizes, quotas and PAUSE apply.

type seats struct{}

func (seats) Dial(context.Context) (pool.Conn, error) { return new(helper), nil }
func (seats) Temporary(error) bool                    { return false }

const reasonLoginFailed = "login failed"

// streamRefused has PgBouncer's reason for the log, where the cause is on the server's line. The client hears both.
type streamRefused struct{ cause *proto.Error }

func (streamRefused) Error() string { return reasonLoginFailed }

func (r streamRefused) Unwrap() error {
	reply := *r.cause
	reply.Message = "server " + reasonLoginFailed + ": " + reply.Message
	return &reply
}

func (a *arrival) serveReplication(credential auth.Credential) error {
	p := a.proxy
	g := a.newGuest(a.startup.Database)
	g.replication = "logical"
	if a.startup.Replication == "true" {
		g.replication = "physical"
	}
	var server atomic.Pointer[backend.Conn]
	g.cancel = func() {
		ctx, stop := wait.WithTimeout(g.ctx, p.config().CancelWaitTimeout)
		defer stop()
		if conn := server.Load(); conn != nil {
			_ = conn.Cancel(ctx) // a cancel has no answer, and the connection is never reused
		}
	}
	pooled, waitingRoom, err := p.addStream(g, a.startup.Minor, credential)
	if err != nil {
		g.end(nil)
		return err
	}
	defer p.removeStream(g, pooled)

	login, stop := wait.WithTimeout(g.ctx, a.config.ClientLoginTimeout)
	defer stop()
	seat, err := borrow(login, waitingRoom)
	if err != nil {
		return refusal(err)
	}
	defer seat.close()
	dial, stop := wait.WithTimeout(login, a.config.ServerConnectTimeout)
	defer stop()
	conn, at, err := pooled.dial(dial, purpose{settings: a.startupSettings(), replication: a.startup.Replication})
	if err != nil {
		return streamRefused{refusal(err)}
	}
	defer conn.Net.Close()
	if err := pooled.prepareStream(dial, conn, g.replication); err != nil {
		return streamRefused{refusal(err)}
	}
	go g.endWhen(func() bool { return seat.slot.CloseNeeded() || pooled.unwanted(at) != "" })
	server.Store(conn)
	g.listServer(conn, p.lastID.Add(1))

	a.queueGreeting(g, conn.Parameters)
	if err := errors.Join(a.conn.SetDeadline(time.Time{}), a.handshake.Flush()); err != nil {
		return err
	}
	p.host(g, func() error { return pipe(g.ctx, a.conn, a.handshake.Reader(), conn.Net) })
	return nil
}

// listServer gives the stream's server connection its row in SHOW SERVERS.
func (g *guest) listServer(conn *backend.Conn, id uint64) {
	row := serverRow(conn)
	row.ID, row.Link, row.Database, row.ConnectTime = id, g.id, g.database, time.Now()
	row.Replication, row.ApplicationName = g.replication, g.applicationName
	g.server.Store(&row)
}

// prepareStream runs connect_query, where the server takes SQL.
func (g *group) prepareStream(ctx context.Context, conn *backend.Conn, kind string) error {
	sql := g.setup()
	if sql == "" || kind != "logical" {
		return nil
	}
	_, err := conn.Query(ctx, sql)
	if failure, ok := errors.AsType[*proto.Error](err); ok && !failure.IsFatal() {
		g.proxy.log.Warn("connect_query failed", append(g.fields(), zap.String("reason", failure.Message))...)
		return nil
	}
	return err
}

// endWhen cuts a stream off once its server is outdated, since it would never come free.
func (g *guest) endWhen(outdated func() bool) {
	ticker := time.NewTicker(patrolInterval)
	defer ticker.Stop()
	for !outdated() {
		if !wait.For(g.ctx, ticker.C) {
			return
		}
	}
	g.end(proto.Fatalf(proto.AdminShutdown, reasonReconfigured))
}

func (p *Proxy) addStream(g *guest, minor int, credential auth.Credential) (*group, *pool.Pool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, err := p.join(g.database, g.user, credential)
	if err != nil {
		return nil, nil, err
	}
	p.addGuest(g, minor)
	if r.group.seats == nil {
		r.group.seats = p.newPool(g.database, seats{})
		r.group.configure(p.config())
	}
	return r.group, r.group.seats, nil
}

func (p *Proxy) removeStream(g *guest, from *group) {
	p.mu.Lock()
	from.addClients(-1)
	p.mu.Unlock()
	p.removeGuest(g)
}

// pipe returns when the server has closed, or is given up.
func pipe(ctx context.Context, client net.Conn, fromClient io.Reader, server net.Conn) error {
	expire := func(conn net.Conn, after time.Duration) {
		_ = conn.SetDeadline(time.Now().Add(after)) // fails only when closed already
	}
	defer context.AfterFunc(ctx, func() { expire(client, 0); expire(server, 0) })()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(server, fromClient) // however the client has gone, the server is told next
		if half, ok := server.(interface{ CloseWrite() error }); ok && ctx.Err() == nil {
			_ = half.CloseWrite()
			expire(server, closePatience)
		}
	}()
	_, err := io.Copy(client, server)
	expire(client, 0)
	expire(server, 0)
	<-sent
	return err
}
