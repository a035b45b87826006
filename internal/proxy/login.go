package proxy

import (
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/proto"
)

// arrival is a connection that has not yet logged in. Its goroutine owns it.
type arrival struct {
	proxy     *Proxy
	config    *generation
	conn      net.Conn
	handshake *proto.Handshake
	startup   *proto.Startup
	since     time.Time
	admitted  bool // it counts against max_client_conn
	handedOn  bool // a client owns the connection now
}

// welcome runs a new connection up to its login.
func (p *Proxy) welcome(conn net.Conn) {
	a := &arrival{proxy: p, config: p.config(), conn: conn, handshake: proto.NewHandshake(conn), since: time.Now()}
	defer func() {
		if value := recover(); value != nil {
			p.logPanic(value)
		}
		if !a.handedOn {
			a.close()
		}
	}()
	if err := a.logIn(); err != nil {
		a.refuse(err)
	}
}

func (a *arrival) logIn() (err error) {
	if tcp, ok := a.conn.(*net.TCPConn); ok && a.config.TCPKeepalive {
		if err := tcp.SetKeepAliveConfig(a.config.KeepAlive()); err != nil {
			return err
		}
	}
	if timeout := a.config.ClientLoginTimeout; timeout > 0 {
		if err := a.conn.SetDeadline(a.since.Add(timeout)); err != nil {
			return err
		}
	}
	if a.startup, err = a.readStartup(); err != nil {
		return err
	}
	if a.startup.Kind == proto.StartupCancel {
		a.proxy.cancel(a.startup.CancelPID, a.startup.CancelKey)
		return nil
	}
	a.handshake.QueueBytes(a.startup.Negotiation())
	// An operator must be able to reach the console of a full pooler.
	forConsole := config.IsConsole(a.startup.Database)
	if !forConsole {
		if err := a.admit(); err != nil {
			return err
		}
	}
	credential, err := a.config.auth.Login(a.handshake, a.startup.User)
	if err != nil {
		return err
	}
	a.handshake.Queue(&pgproto3.AuthenticationOk{})
	switch {
	case a.startup.Replication != "":
		return proto.Fatalf(proto.FeatureNotSupported, "replication connections are not supported").
			WithHint("Connect to the server directly.")
	case forConsole:
		return a.serveConsole()
	}
	return a.becomeClient(credential)
}

func (a *arrival) readStartup() (*proto.Startup, error) {
	for {
		startup, err := a.handshake.ReadStartup()
		if err != nil || startup.Kind == proto.StartupLogin || startup.Kind == proto.StartupCancel {
			return startup, err
		}
		a.handshake.QueueBytes([]byte{'N'})
		if err := a.handshake.Flush(); err != nil {
			return nil, err
		}
	}
}

func (a *arrival) admit() error {
	p := a.proxy
	p.mu.Lock()
	defer p.mu.Unlock()
	if limit := a.config.MaxClientConn; limit > 0 && p.admitted >= limit {
		return proto.Fatalf(proto.TooManyConnections, "no more connections allowed (max_client_conn)").
			WithHint("Raise max_client_conn, which is %d.", limit)
	}
	p.admitted++
	a.admitted = true
	return nil
}

// refuse tells the peer what it may know, and the log why.
func (a *arrival) refuse(err error) {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = loginTimeout()
	}
	var reply *proto.Error
	if errors.As(err, &reply) {
		a.handshake.QueueBytes(reply.AsFatal().Append(nil))
		if a.conn.SetDeadline(time.Now().Add(closePatience)) == nil {
			_ = a.handshake.Flush() // the refusal is logged either way
		}
	}
	level := zap.WarnLevel
	if errors.Is(err, io.EOF) {
		// Health checks leave at once, and psql does so to ask for a password.
		level, err = zap.DebugLevel, errors.New("the client left before logging in")
	}
	fields := []zap.Field{zap.String("client", addressOf(a.conn)), zap.String("reason", err.Error())}
	if a.startup != nil {
		fields = append(fields, zap.String("database", a.startup.Database), zap.String("user", a.startup.User))
	}
	a.proxy.log.Log(level, "login failed", fields...)
}

func (a *arrival) close() {
	if p := a.proxy; a.admitted {
		p.mu.Lock()
		p.admitted--
		p.mu.Unlock()
	}
	_ = a.conn.Close() // nothing is left to lose
}

func addressOf(conn net.Conn) string {
	if _, ok := conn.RemoteAddr().(*net.UnixAddr); ok {
		return "unix"
	}
	return conn.RemoteAddr().String()
}
