package backend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/auth"
	"pooler/internal/proto"
)

// Target says where to connect, and as whom.
type Target struct {
	Host           string // a Unix socket directory if it begins with / or @
	Port           int
	Database, User string
	Credential     auth.Credential
	Settings       []proto.Setting // sent in the startup packet, so RESET returns to them
	KeepAlive      net.KeepAliveConfig
}

// Conn is a connection that has logged in. Its fields never change, and the caller closes Net.
type Conn struct {
	Net        net.Conn
	Parameters []proto.Setting // as reported at login, in the server's order
	PID        uint32
	User       string

	network, address string // where a cancel goes
	cancelKey        []byte
}

// Dial connects and logs in. A refusal, by the server or for want of a password, is a *proto.Error.
func Dial(ctx context.Context, target Target) (*Conn, error) {
	packet, err := startupPacket(target)
	if err != nil {
		return nil, err
	}
	c := &Conn{User: target.User, network: "tcp", address: net.JoinHostPort(target.Host, strconv.Itoa(target.Port))}
	if strings.HasPrefix(target.Host, "/") || strings.HasPrefix(target.Host, "@") {
		c.network, c.address = "unix", fmt.Sprintf("%s/.s.PGSQL.%d", target.Host, target.Port)
	}
	// The negative KeepAlive keeps Go's own default away when the configuration says off.
	dialer := net.Dialer{KeepAlive: -1, KeepAliveConfig: target.KeepAlive}
	if c.Net, err = dialer.DialContext(ctx, c.network, c.address); err != nil {
		return nil, err
	}
	if c.network == "tcp" {
		c.address = c.Net.RemoteAddr().String() // a name may lead to another server next time
	}
	err = within(ctx, c.Net, func() error { return c.login(ctx, packet, target.Credential.Responder(target.User, auth.Channel{})) })
	if err != nil {
		_ = c.Net.Close()
		if refusal, ok := errors.AsType[*proto.Error](err); ok {
			return nil, refusal
		}
		return nil, fmt.Errorf("log in to %s: %w", c.address, err)
	}
	return c, nil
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
	return within(ctx, socket, func() error {
		request := proto.Append(nil, &pgproto3.CancelRequest{ProcessID: c.PID, SecretKey: c.cancelKey})
		if _, err := socket.Write(request); err != nil {
			return err
		}
		_, err := io.Copy(io.Discard, socket)
		return err
	})
}

// within runs talk, and closes the socket under it if ctx ends first.
func within(ctx context.Context, socket net.Conn, talk func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	err := talk()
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
	case "08": // connection exception, as another pooler or a proxy reports it
		return refusal.Code != proto.ProtocolViolation
	case "53": // insufficient resources
		return true
	case "57": // operator intervention
		return refusal.Code != databaseDropped
	}
	return false
}
