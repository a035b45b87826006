package login

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"go.uber.org/zap"

	"pooler/internal/auth"
	"pooler/internal/client/cancelkey"
	"pooler/internal/config"
	"pooler/internal/netio"
	"pooler/internal/process/instance"
	"pooler/internal/process/logging"
	"pooler/internal/process/panics"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
)

// Conn is a connection that is logging in. Its goroutine owns it. A handler gets it with AuthenticationOk queued.
type Conn struct {
	// Net is the socket, or TLS over it. It still has the deadline of client_login_timeout.
	Net       net.Conn
	Handshake *proto.Handshake
	Origin    Origin
	Startup   *proto.Startup
	// Config is the one that was in force when the connection came, at Since.
	Config *instance.Config
	Since  time.Time
	// Credential is what the login has revealed of the user's password.
	Credential auth.Credential
	// IsOwner is set for the pooler's own Unix user at the console. That needs no password, since it can read the files.
	IsOwner bool

	acceptor *Acceptor
	socket   net.Conn
	tls      *tls.ConnectionState
	// place is in pendingLogins, which may end ctx. The login has had it since placedAt.
	place    *list.Element
	placedAt time.Time
	ctx      context.Context
	stop     context.CancelCauseFunc
	// admitted is set if it counts against max_client_conn, and serve if a handler has taken it.
	admitted bool
	serve    func()
}

// TimedOut is the error for a login that outlasts client_login_timeout.
func TimedOut() *proto.Error {
	return proto.TimedOut("client_login_timeout", proto.QueryCanceled, "client_login_timeout").
		WithHint("The login took too long. Raise client_login_timeout to allow more time.")
}

// interrupt ends the login. Any goroutine may call it.
func (c *Conn) interrupt(err *proto.Error) {
	c.stop(err)
	c.socket.SetDeadline(time.Now())
}

// run returns what serves the client, or nil if the connection has ended.
func (c *Conn) run() (serve func()) {
	a := c.acceptor
	defer a.running.Add(-1)
	// The client may have been told of an error already, so a panic only closes the connection.
	_ = panics.Catch(a.pooler.Log, func() {
		if err := c.logIn(); err != nil {
			c.refuse(err)
		}
	})
	c.stop(nil)
	if c.serve != nil {
		return c.serve
	}
	a.pending.remove(c)
	if c.admitted {
		a.admitted.Add(-1)
	} else {
		a.unadmitted.Add(-1)
	}
	_ = c.Net.Close() // Nothing is left to lose.
	return nil
}

func (c *Conn) logIn() (err error) {
	a := c.acceptor
	if err := c.prepareSocket(); err != nil {
		return err
	}
	if c.Startup, err = c.readStartup(); err != nil {
		return err
	}
	if c.Startup.Kind == proto.StartupCancel {
		a.pending.remove(c)
		a.handlers.Cancel(cancelkey.Key{PID: c.Startup.CancelPID, Secret: c.Startup.CancelKey})
		return nil
	}
	c.Handshake.QueueBytes(c.Startup.Negotiation())
	c.cutNames()
	// A connection is counted before any work is spent on it. An operator must reach the console of a full pooler.
	forConsole := c.Config.IsConsole(c.Startup.Database)
	if !forConsole {
		if err := c.admit(); err != nil {
			return err
		}
	}
	if err := c.authenticate(forConsole); err != nil {
		return err
	}
	a.pending.remove(c)
	c.Handshake.Queue(&pgproto3.AuthenticationOk{})
	if forConsole {
		return a.handlers.Console(c)
	}
	if resumed := a.handlers.Suspension(); resumed != nil {
		wait.For(a.pooler.Context, resumed)
	}
	if c.Startup.Replication != "" {
		return a.handlers.Replication(c)
	}
	c.serve, err = a.handlers.Client(c)
	return err
}

func (c *Conn) authenticate(forConsole bool) (err error) {
	cfg, startup := c.Config, c.Startup
	if forConsole && startup.User == config.ConsoleName && c.Origin.IsUnix() {
		if uid, err := c.peerUID(); err == nil && int(uid) == os.Getuid() {
			c.IsOwner = true
			return nil
		}
	}
	if entry, ok := cfg.Database(startup.Database); ok && cfg.AuthType == config.AuthAny && entry.User == "" {
		return proto.Fatalf(proto.InvalidAuthorization, "auth_type any needs a database with a forced user").
			WithHint("Set user for this database in the pooler's configuration.")
	}
	request := auth.Request{
		Handshake: c.Handshake, User: startup.User, Database: startup.Database, PhysicalReplication: startup.Replication == "true",
		Addr: c.Origin.IP(), PeerUID: c.peerUID, TLS: c.tls,
		Pace: c.acceptor.pooler.Pacer.Wait,
	}
	if lookUp := c.acceptor.handlers.AuthQuery(cfg, startup.Database); lookUp != nil {
		request.Lookup = c.watchedLookup(lookUp)
	}
	if c.tls != nil {
		request.Binding = cfg.TLSListener.Binding
	}
	ctx := c.ctx
	if cfg.ClientLoginTimeout > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithDeadline(ctx, c.Since.Add(cfg.ClientLoginTimeout))
		defer stop()
	}
	c.Credential, err = cfg.Auth.Login(ctx, request)
	if err != nil {
		return err
	}
	return c.acceptor.handlers.CheckPassword(ctx, startup.Database, startup.User, c.Credential)
}

func (c *Conn) peerUID() (uint32, error) {
	peer, err := netio.PeerOf(c.socket)
	return peer.UID, err
}

// refuse tells the peer what it may know, and the log why. The login stays pending, since it still has its descriptor.
func (c *Conn) refuse(err error) {
	pooler := c.acceptor.pooler
	if c.ctx.Err() != nil {
		err = context.Cause(c.ctx)
	} else if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) {
		err = TimedOut()
	}
	// A peer that is told nothing, such as a health check, is not counted.
	reply, hasReply := errors.AsType[*proto.Error](err)
	if hasReply {
		pooler.Failures.Count(reply, true)
	}
	if hasReply && c.Startup != nil {
		pooler.Refusals.Note(reply, c.Startup.Database, c.Startup.User, time.Now())
	}
	level, reason := zap.WarnLevel, err.Error()
	if errors.Is(err, io.EOF) {
		// Health checks leave at once, and psql does so to ask for a password.
		level, reason = zap.DebugLevel, "the client left before logging in"
	}
	fields := append(logging.Disconnect(nil, reason, c.Since), zap.String("client", logging.Address(c.Origin.Remote)))
	if c.Startup != nil {
		fields = append(fields, zap.String("database", c.Startup.Database), zap.String("user", c.Startup.User))
	}
	pooler.Log.Log(level, "login failed", fields...)
	if inTLSHandshake := c.Net != c.socket && c.tls == nil; hasReply && !inTLSHandshake {
		c.Handshake.QueueBytes(reply.AsFatal().Append(nil))
		c.Net.SetDeadline(time.Now().Add(instance.CloseTimeout))
		_ = c.Handshake.Flush() // The refusal is logged either way.
	}
}
