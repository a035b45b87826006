package proxy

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
	"pooler/internal/config"
	"pooler/internal/netio"
	"pooler/internal/proto"
)

// arrival is a connection that has not yet logged in. Its goroutine owns it, but the lobby may turn it away.
type arrival struct {
	proxy  *Proxy
	config *generation
	socket net.Conn
	since  time.Time
	place  *list.Element // in the lobby
	ctx    context.Context
	stop   context.CancelCauseFunc

	conn      net.Conn // socket, or TLS over it
	tls       *tls.ConnectionState
	origin    origin
	handshake *proto.Handshake
	startup   *proto.Startup
	admitted  bool // it counts against max_client_conn
	handedOn  bool // a client owns the connection now
}

// turnAway ends the login. Any goroutine may call it.
func (a *arrival) turnAway(err *proto.Error) {
	a.stop(err)
	_ = a.socket.SetDeadline(time.Now()) // fails only when closed already
}

// run is a new connection's goroutine, up to its login.
func (a *arrival) run() {
	defer a.proxy.arrivals.Add(-1)
	defer func() {
		if value := recover(); value != nil {
			a.proxy.logPanic(value)
		}
		a.stop(nil)
		if !a.handedOn {
			a.close()
		}
	}()
	if err := a.logIn(); err != nil {
		a.refuse(err)
	}
}

func (a *arrival) logIn() (err error) {
	if err := a.prepareSocket(); err != nil {
		return err
	}
	a.startup, err = a.readStartup()
	if err != nil {
		return err
	}
	if a.startup.Kind == proto.StartupCancel {
		a.proxy.lobby.leave(a)
		a.proxy.cancel(cancelKey{a.startup.CancelPID, a.startup.CancelKey})
		return nil
	}
	a.handshake.QueueBytes(a.startup.Negotiation())
	a.cutNames()
	// An operator must be able to reach the console of a full pooler.
	forConsole := a.config.IsConsole(a.startup.Database)
	if !forConsole {
		if err := a.admit(); err != nil {
			return err
		}
	}
	var credential auth.Credential
	owner := a.isOwner()
	if !owner {
		credential, err = a.authenticate()
		if err != nil {
			return err
		}
	}
	a.proxy.lobby.leave(a)
	a.handshake.Queue(&pgproto3.AuthenticationOk{})
	if forConsole {
		return a.serveConsole(owner)
	}
	a.proxy.awaitResume()
	if a.startup.Replication != "" {
		return a.serveReplication(credential)
	}
	return a.becomeClient(credential)
}

func (a *arrival) authenticate() (auth.Credential, error) {
	p, cfg, startup := a.proxy, a.config, a.startup
	if entry, ok := cfg.Database(startup.Database); ok && cfg.AuthType == config.AuthAny && entry.User == "" {
		return auth.Credential{}, proto.Fatalf(proto.InvalidAuthorization, "auth_type any needs a database with a forced user").
			WithHint("Set user for this database in the pooler's configuration.")
	}
	request := auth.Request{
		Handshake: a.handshake, User: startup.User, Database: startup.Database, PhysicalReplication: startup.Replication == "true",
		Addr: a.origin.ip(), PeerUID: a.peerUID, TLS: a.tls, Lookup: p.lookupFor(cfg, startup.Database), Pace: p.pacer.Wait,
	}
	if a.tls != nil {
		request.Binding = cfg.clientTLS.Binding
	}
	ctx := a.ctx
	if cfg.ClientLoginTimeout > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithDeadline(ctx, a.since.Add(cfg.ClientLoginTimeout))
		defer stop()
	}
	return cfg.auth.Login(ctx, request)
}

func (a *arrival) peerUID() (uint32, error) {
	peer, err := netio.PeerOf(a.socket)
	return peer.UID, err
}

// refuse tells the peer what it may know, and the log why.
func (a *arrival) refuse(err error) {
	a.proxy.lobby.leave(a)
	if a.ctx.Err() != nil {
		err = context.Cause(a.ctx)
	} else if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) {
		err = loginTimeout()
	}
	a.proxy.failures.countLogin(err)
	level := zap.WarnLevel
	if errors.Is(err, io.EOF) {
		// Health checks leave at once, and psql does so to ask for a password.
		level, err = zap.DebugLevel, errors.New("the client left before logging in")
	}
	fields := append(ending(err.Error(), a.since), zap.String("client", addressOf(a.origin.remote)))
	if a.startup != nil {
		fields = append(fields, zap.String("database", a.startup.Database), zap.String("user", a.startup.User))
	}
	a.proxy.log.Log(level, "login failed", fields...)
	if reply, ok := errors.AsType[*proto.Error](err); ok && !a.midHandshake() {
		a.handshake.QueueBytes(reply.AsFatal().Append(nil))
		if a.conn.SetDeadline(time.Now().Add(closePatience)) == nil {
			_ = a.handshake.Flush() // the refusal is logged either way
		}
	}
}

func (a *arrival) midHandshake() bool { return a.conn != a.socket && a.tls == nil }

func (a *arrival) close() {
	p := a.proxy
	p.lobby.leave(a)
	if a.admitted {
		p.mu.Lock()
		p.admitted--
		p.mu.Unlock()
	}
	_ = a.conn.Close() // nothing is left to lose
}
