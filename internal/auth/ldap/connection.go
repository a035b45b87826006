package ldap

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	goldap "github.com/go-ldap/ldap/v3"
)

const (
	dialTimeout = 5 * time.Second
	maxReceived = 1 << 20 // A check needs only a certificate chain and a few short replies.
)

type endpoint struct{ host, port string }

func (e endpoint) String() string { return net.JoinHostPort(e.host, e.port) }

type connection struct {
	*goldap.Conn
	socket net.Conn
}

// closeOnCancel closes the socket when ctx ends, which is the only way to interrupt the library.
func (c *connection) closeOnCancel(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.socket.Close() })
}

// close closes the socket first, so that closing the LDAP connection cannot wait for the server.
func (c *connection) close() {
	_ = c.socket.Close()
	_ = c.Close()
}

// connect returns a connection to the first server that answers.
func (d *Directory) connect(ctx context.Context) (*connection, error) {
	// PostgreSQL and PgBouncer load such a line too, and fail only its logins.
	if d.ldaps && d.startTLS {
		return nil, errors.New("ldaptls=1 cannot be used with ldaps, which is encrypted already")
	}
	var tlsConfig *tls.Config
	if d.ldaps || d.startTLS {
		var err error
		tlsConfig, err = loadTLS()
		if err != nil {
			return nil, fmt.Errorf("TLS settings for LDAP: %w", err)
		}
	}
	var failures []error
	for i, server := range d.servers {
		attempt, cancel := withDialTimeout(ctx, len(d.servers)-i)
		conn, err := d.dial(attempt, server, tlsConfig)
		if err != nil && attempt.Err() != nil {
			err = attempt.Err()
		}
		cancel()
		if err == nil {
			return conn, nil
		}
		failures = append(failures, fmt.Errorf("LDAP server %s: %w", server, err))
	}
	return nil, errors.Join(failures...)
}

// withDialTimeout keeps a silent server from using up the time of those after it.
func withDialTimeout(ctx context.Context, servers int) (context.Context, context.CancelFunc) {
	if servers == 1 {
		return context.WithCancel(ctx)
	}
	limit := dialTimeout
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/time.Duration(servers))
	}
	return context.WithTimeout(ctx, limit)
}

func (d *Directory) dial(ctx context.Context, server endpoint, tlsConfig *tls.Config) (*connection, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", server.String())
	if err != nil {
		return nil, err
	}
	if tlsConfig != nil {
		tlsConfig = tlsConfig.Clone()
		tlsConfig.ServerName = server.host
	}
	var wire net.Conn = &limitedConn{Conn: socket, input: io.LimitReader(socket, maxReceived)}
	if d.ldaps {
		encrypted := tls.Client(wire, tlsConfig)
		if err := encrypted.HandshakeContext(ctx); err != nil {
			_ = socket.Close()
			return nil, err
		}
		wire = encrypted
	}
	conn := &connection{Conn: goldap.NewConn(wire, d.ldaps), socket: socket}
	conn.Start()
	if d.startTLS {
		defer conn.closeOnCancel(ctx)()
		if err := conn.StartTLS(tlsConfig); err != nil {
			conn.close()
			return nil, fmt.Errorf("StartTLS: %w", err)
		}
	}
	return conn, nil
}

// limitedConn cuts off a server that sends too much. The library's own limit is a global, of 2 GiB a message.
type limitedConn struct {
	net.Conn
	input io.Reader
}

func (c *limitedConn) Read(p []byte) (int, error) { return c.input.Read(p) }
