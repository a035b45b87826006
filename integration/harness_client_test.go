package integration

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// target says where to log in and as whom. Its methods return changed copies.
type target struct {
	t        *testing.T
	host     string // an address, or the directory of a Unix socket
	port     int
	user     string
	database string
	minor    uint32            // protocol 3.minor
	startup  map[string]string // further startup parameters

	options  string      // libpq URL options for drivers and tools; empty means no TLS
	preamble []byte      // what the wire client sends first
	tls      *tls.Config // if set, the wire client asks for TLS
}

func (g target) as(user string) target          { g.user = user; return g }
func (g target) in(database string) target      { g.database = database; return g }
func (g target) speaking(minor uint32) target   { g.minor = minor; return g }
func (g target) using(options string) target    { g.options = options; return g }
func (g target) after(preamble []byte) target   { g.preamble = preamble; return g }
func (g target) over(secure *tls.Config) target { g.tls = secure; return g }
func (g target) address() string                { return net.JoinHostPort(g.host, strconv.Itoa(g.port)) }

func (g target) with(parameter, value string) target {
	startup := map[string]string{}
	maps.Copy(startup, g.startup)
	startup[parameter] = value
	g.startup = startup
	return g
}

// url is the target for drivers and tools, which also know how to answer for a password.
func (g target) url(password string) string {
	u := url.URL{Scheme: "postgres", User: url.UserPassword(g.user, password), Host: g.address(), Path: "/" + g.database}
	return u.String() + "?" + cmp.Or(g.options, "sslmode=disable")
}

// dial opens a connection, up to where the startup packet is due.
func (g target) dial() *client {
	g.t.Helper()
	network, address := "tcp", g.address()
	if strings.HasPrefix(g.host, "/") {
		network, address = "unix", fmt.Sprintf("%s/.s.PGSQL.%d", g.host, g.port)
	}
	conn, err := (&net.Dialer{Timeout: hangTimeout}).DialContext(context.Background(), network, address)
	must(g.t, err)
	c := &client{t: g.t, target: g, conn: conn, in: bufio.NewReader(conn), reported: map[string]string{}}
	g.t.Cleanup(c.vanish)
	if g.preamble != nil {
		c.send(g.preamble)
	}
	if g.tls != nil {
		equal(g.t, "the answer to SSLRequest", c.ask(&pgproto3.SSLRequest{}), "S")
		must(g.t, c.encrypt(g.tls))
	}
	return c
}

func (g target) startupMessage() message {
	parameters := g.with("user", g.user).with("database", g.database).startup
	return encode(&pgproto3.StartupMessage{ProtocolVersion: 3<<16 | g.minor, Parameters: parameters})
}

// beginLogin sends the startup packet and reads nothing.
func (g target) beginLogin() *client {
	g.t.Helper()
	c := g.dial()
	c.send(g.startupMessage())
	return c
}

// connect logs in without a password.
func (g target) connect() *client {
	g.t.Helper()
	c := g.beginLogin()
	c.succeeds()
	return c
}

// client speaks the wire protocol with no driver in between. It belongs to the test's goroutine.
type client struct {
	t        *testing.T
	target   target
	conn     net.Conn
	in       *bufio.Reader
	key      pgproto3.BackendKeyData
	reported map[string]string // the latest ParameterStatus values
	observe  func(reply)       // if set, sees every reply
}

// send writes the messages in one piece.
func (c *client) send(messages ...message) {
	c.t.Helper()
	c.conn.SetWriteDeadline(time.Now().Add(hangTimeout))
	_, err := c.conn.Write(bytes.Join(messages, nil))
	must(c.t, err)
}

// flood writes without reading until the buffers on the way are full, and the rest while the caller reads.
func (c *client) flood(messages ...message) {
	all := bytes.Join(messages, nil)
	c.conn.SetWriteDeadline(time.Now().Add(300 * time.Millisecond))
	n, _ := c.conn.Write(all) // a failure shows as missing replies
	c.conn.SetWriteDeadline(time.Time{})
	go func() { _, _ = c.conn.Write(all[n:]) }()
}

// header reads the start of the next message and leaves its body in c.in.
func (c *client) header() (kind byte, size int, err error) {
	c.conn.SetReadDeadline(time.Now().Add(hangTimeout))
	var head [5]byte
	_, err = io.ReadFull(c.in, head[:])
	return head[0], int(binary.BigEndian.Uint32(head[1:])) - 4, err
}

func (c *client) read() (reply, error) {
	c.t.Helper()
	kind, size, err := c.header()
	if err != nil {
		return reply{}, err
	}
	if size < 0 || size > 16<<20 {
		return reply{}, fmt.Errorf("message %q claims %d bytes", kind, size)
	}
	r := reply{kind, make([]byte, size)}
	if _, err := io.ReadFull(c.in, r.body); err != nil {
		return reply{}, err
	}
	switch kind {
	case 'K':
		must(c.t, c.key.Decode(r.body))
	case 'S':
		status := decode[pgproto3.ParameterStatus](r)
		c.reported[status.Name] = status.Value
	}
	if c.observe != nil {
		c.observe(r)
	}
	return r, nil
}

// until reads up to and including the next message of that kind.
func (c *client) until(kind byte) (got replies) {
	c.t.Helper()
	for {
		r, err := c.read()
		if err != nil {
			c.t.Fatalf("waiting for %q: %v, after %v", kind, err, got[max(0, len(got)-10):])
		}
		got = append(got, r)
		if r.kind == kind {
			return got
		}
	}
}

// ready reads through n ReadyForQuery messages.
func (c *client) ready(n int) (got replies) {
	c.t.Helper()
	for range n {
		got = append(got, c.until('Z')...)
	}
	return got
}

// query runs each as a simple Query, errors or not.
func (c *client) query(statements ...string) (got replies) {
	c.t.Helper()
	for _, sql := range statements {
		c.send(query(sql))
		got = append(got, c.ready(1)...)
	}
	return got
}

// batch runs the messages and a Sync, errors or not.
func (c *client) batch(messages ...message) replies {
	c.t.Helper()
	c.send(append(messages, syncMessage())...)
	return c.ready(1)
}

// succeeds reads through ReadyForQuery and allows no error.
func (c *client) succeeds() replies {
	c.t.Helper()
	got := c.ready(1)
	if failure := got.failure(); failure.Code != "" {
		c.t.Fatalf("unexpected %s %s: %s", failure.Severity, failure.Code, failure.Message)
	}
	return got
}

// exec runs a simple Query that must succeed.
func (c *client) exec(sql string) replies {
	c.t.Helper()
	c.send(query(sql))
	return c.succeeds()
}

func (c *client) value(sql string) string {
	c.t.Helper()
	return c.exec(sql).value()
}

func (c *client) backendPID() string {
	c.t.Helper()
	return c.value("SELECT pg_backend_pid()")
}

// hold keeps a backend until COMMIT, and returns its process id.
func (c *client) hold() string {
	c.t.Helper()
	return c.value("BEGIN; SELECT pg_backend_pid()")
}

// untilClosed reads until the other side ends the connection.
func (c *client) untilClosed() (got replies) {
	c.t.Helper()
	for {
		r, err := c.read()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.t.Fatalf("the connection is still open, after %v", got)
		}
		if err != nil {
			return got
		}
		got = append(got, r)
	}
}

// dies expects a FATAL error that mentions something, then the end of the connection.
func (c *client) dies(code, mention string) {
	c.t.Helper()
	failure := c.untilClosed().failure()
	equal(c.t, fmt.Sprintf("the error %q", failure.Message), failure.Severity+" "+failure.Code, "FATAL "+code)
	contains(c.t, failure.Message, mention)
}

// vanish closes the socket without Terminate.
func (c *client) vanish() { c.conn.Close() }

// cancel sends a CancelRequest and returns when it has been dealt with.
func (g target) cancel(key pgproto3.BackendKeyData) {
	g.t.Helper()
	canceler := g.dial()
	canceler.send(encode(&pgproto3.CancelRequest{ProcessID: key.ProcessID, SecretKey: key.SecretKey}))
	equal(g.t, "replies to a CancelRequest", len(canceler.untilClosed()), 0)
}

func (c *client) cancel() {
	c.t.Helper()
	c.target.cancel(c.key)
}
