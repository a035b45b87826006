package backend

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/auth"
	"pooler/internal/auth/tlsconfig"
	"pooler/internal/config"
	"pooler/internal/proto"
)

// Target says where to connect, and as whom.
type Target struct {
	Host           string     // Host is a Unix socket directory if it begins with / or @.
	Addr           netip.Addr // If Addr is valid it is dialled, and Host is only the name for TLS.
	Port           int
	Database, User string
	Credential     auth.Credential
	NoCleartext    bool            // NoCleartext refuses a server that asks for the password itself.
	Settings       []proto.Setting // Settings go in the startup packet, so RESET returns to them.
	Replication    string          // Replication is the startup parameter, and empty for an ordinary backend.
	KeepAlive      net.KeepAliveConfig
	TLS            *tlsconfig.Dialer           // A nil TLS means plain text.
	Pace           func()                      // Pace, if not nil, is called before each TLS handshake.
	Tune           func(syscall.RawConn) error // Tune, if not nil, is called before each socket connects.
}

// Conn is a backend that has logged in. Its fields never change, and the caller closes Net.
type Conn struct {
	Net        net.Conn
	Parameters []proto.Setting // Parameters are those reported at login, in the server's order.
	PID        uint32
	User       string
	TLS        string // TLS is as tlsconfig.Describe gives it, and empty for plain text.
	// FailedHandshake is set if the connection is in plain text only because a TLS handshake has failed.
	FailedHandshake error

	socket           net.Conn   // The socket lies under Net, and closing it never blocks.
	encryption       encryption // A cancel request uses the same encryption, if TLS is set.
	network, address string     // A cancel request goes to this address.
	cancelKey        []byte
}

// Dial connects and logs in. A refusal, by the server, by our TLS settings or for want of a password, is a *proto.Error.
func Dial(ctx context.Context, target Target) (*Conn, error) {
	packet, err := startupPacket(target)
	if err != nil {
		return nil, err
	}
	first, second := target.plan()
	c := newConn(target)
	err = c.open(ctx, target, packet, first)
	if err != nil && second != first && c.worthRetrying(err, first) {
		c = newConn(target)
		if second == never && isHandshakeError(err) {
			c.FailedHandshake = err
		}
		retry := c.open(ctx, target, packet, second)
		// If the server refuses that way too, the first error is the one that tells what to fix.
		if !isTLSModeError(retry) {
			err = retry
		}
	}
	if refusal, ok := errors.AsType[*proto.Error](err); ok {
		return nil, refusal
	} else if err != nil {
		return nil, err
	}
	return c, nil
}

func (t Target) isLocal() bool {
	return strings.HasPrefix(t.Host, "/") || strings.HasPrefix(t.Host, "@")
}

func newConn(target Target) *Conn {
	c := &Conn{User: target.User, network: "tcp", address: net.JoinHostPort(target.Host, strconv.Itoa(target.Port))}
	if target.isLocal() {
		c.network, c.address = "unix", fmt.Sprintf("%s/.s.PGSQL.%d", target.Host, target.Port)
	} else if target.Addr.IsValid() {
		c.address = net.JoinHostPort(target.Addr.String(), strconv.Itoa(target.Port))
	}
	c.encryption = encryption{dialer: target.TLS, host: target.Host, pace: target.Pace}
	return c
}

// open makes one attempt.
func (c *Conn) open(ctx context.Context, target Target, packet []byte, use tlsUse) (err error) {
	traceOf(ctx).Connecting()
	// The negative KeepAlive keeps Go's own default away when the configuration says off.
	dialer := net.Dialer{KeepAlive: -1, KeepAliveConfig: target.KeepAlive}
	if target.Tune != nil {
		dialer.Control = func(_, _ string, raw syscall.RawConn) error { return target.Tune(raw) }
	}
	c.socket, err = dialer.DialContext(ctx, c.network, c.address)
	if err != nil {
		return err
	}
	if c.network == "tcp" {
		c.address = c.socket.RemoteAddr().String() // A name may lead to another server next time.
	}
	err = closeOnCancel(ctx, c.socket, func() (err error) {
		c.Net, err = c.encryption.start(ctx, c.socket, use)
		if err != nil {
			return err
		}
		binding := target.TLS.Settings().ChannelBinding
		channel := auth.Channel{Require: binding == config.BindingRequire, Methods: target.TLS.Settings().RequireAuth, NoCleartext: target.NoCleartext}
		if encrypted, ok := c.Net.(*tls.Conn); ok {
			state := encrypted.ConnectionState()
			c.TLS = tlsconfig.Describe(state)
			if binding != config.BindingDisable {
				channel.TLS, channel.Binding = true, tlsconfig.EndPoint(state.PeerCertificates[0])
			}
		}
		return c.login(ctx, packet, target.Credential.Responder(target.User, channel))
	})
	if err != nil {
		_ = c.socket.Close()
		return fmt.Errorf("log in to %s: %w", c.address, err)
	}
	return nil
}

// Close ends a connection that the relay does not own. It waits up to timeout for the server to close its side, which
// is when the connection stops counting against the server's limits.
func (c *Conn) Close(timeout time.Duration) {
	defer c.socket.Close()
	c.socket.SetDeadline(time.Now().Add(timeout))
	_ = sendLast(c.Net, &pgproto3.Terminate{}) // The socket is closed either way.
}

// Closed reports whether its owner has closed the connection, in whatever way. Any goroutine may call it.
func (c *Conn) Closed() bool {
	raw, err := c.socket.(syscall.Conn).SyscallConn()
	return err != nil || raw.Control(func(uintptr) {}) != nil
}

// Cancel asks the server to cancel the connection's query. It returns nil only when the server has
// closed the cancel socket, which it does after signalling the backend. After an error the cancel
// may still arrive, so the connection must not be reused. Any goroutine may call it.
func (c *Conn) Cancel(ctx context.Context) error {
	if c.cancelKey == nil {
		return errors.New("the server gave no cancel key")
	}
	dialer := net.Dialer{KeepAlive: -1}
	socket, err := dialer.DialContext(ctx, c.network, c.address)
	if err != nil {
		return err
	}
	defer socket.Close()
	return closeOnCancel(ctx, socket, func() error {
		use := never
		if c.TLS != "" { // The key is a secret.
			use = always
		}
		stream, err := c.encryption.start(ctx, socket, use)
		if err != nil {
			return err
		}
		return sendLast(stream, &pgproto3.CancelRequest{ProcessID: c.PID, SecretKey: c.cancelKey})
	})
}

// Cancel sends a cancel request to the address of target, in plain text, and returns as Conn.Cancel does.
func Cancel(ctx context.Context, target Target, pid uint32, secret []byte) error {
	c := newConn(target)
	c.PID, c.cancelKey = pid, secret
	return c.Cancel(ctx)
}

// sendLast sends a message and waits for the server to close the stream.
func sendLast(stream io.ReadWriter, message pgproto3.Message) error {
	if _, err := stream.Write(proto.Append(nil, message)); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, stream)
	return err
}

// closeOnCancel runs exchange, and closes the socket under it if ctx ends first. If exchange panics, the socket is closed
// when ctx ends.
func closeOnCancel(ctx context.Context, socket net.Conn, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	err := exchange()
	if !stop() {
		return ctx.Err()
	}
	return err
}

// Temporary reports whether a Dial that failed with err may succeed with nothing changed.
func Temporary(err error) bool {
	refusal, ok := errors.AsType[*proto.Error](err)
	if !ok {
		return err != nil && !errors.Is(err, context.Canceled)
	}
	const databaseDropped = "57P04"
	switch refusal.Code[:min(2, len(refusal.Code))] {
	case "08": // Class 08 is a connection exception, as another pooler or a proxy reports it.
		return refusal.Code != proto.ProtocolViolation
	case "53": // Class 53 is insufficient resources.
		return true
	case "57": // Class 57 is operator intervention.
		return refusal.Code != databaseDropped
	}
	return false
}

// Unreachable reports whether a dial's error means that no server is there to log in to. One that is full has been reached.
func Unreachable(err error) bool {
	const insufficientResources = "53"
	refusal, refused := errors.AsType[*proto.Error](err)
	if refused && strings.HasPrefix(refusal.Code, insufficientResources) {
		return false
	}
	return Temporary(err)
}
