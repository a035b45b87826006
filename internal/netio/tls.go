package netio

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"
)

// maxRecord is the most plaintext that one TLS record holds.
const maxRecord = 16 << 10

// Wire goes between crypto/tls and a socket. It blocks like the socket until New takes the tls.Conn over. From then
// on the relay reads and writes the socket, and crypto/tls only transforms bytes.
type Wire struct {
	net.Conn
	unread []byte // unread is ciphertext, which the reading goroutine owns.
	owner  *Conn  // New sets the owner, once.

	mu     sync.Mutex // A lock is needed because a read can write too, to answer a key update.
	corked bool
	batch  Spool
}

// NewWire wraps conn, of which readAhead has been read already.
func NewWire(conn net.Conn, readAhead []byte) *Wire { return &Wire{Conn: conn, unread: readAhead} }

// wouldBlock is temporary, so crypto/tls keeps a partial record and can be called again.
type wouldBlock struct{}

func (wouldBlock) Error() string   { return "no more bytes have arrived" }
func (wouldBlock) Timeout() bool   { return true }
func (wouldBlock) Temporary() bool { return true }

func (w *Wire) Read(buffer []byte) (int, error) {
	switch {
	case len(w.unread) > 0:
		n := copy(buffer, w.unread)
		w.unread = w.unread[n:]
		return n, nil
	case w.owner != nil:
		return 0, wouldBlock{}
	}
	return w.Conn.Read(buffer)
}

func (w *Wire) Write(records []byte) (int, error) {
	if w.owner == nil {
		return w.Conn.Write(records)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.corked {
		w.batch.Append(records)
	} else {
		w.owner.sendRaw(records)
	}
	return len(records), nil
}

// SetWriteDeadline is for crypto/tls, which expires the deadline after its last alert and so would lose the backlog.
func (w *Wire) SetWriteDeadline(at time.Time) error {
	if w.owner != nil {
		return nil
	}
	return w.Conn.SetWriteDeadline(at)
}

// cork gathers records for one write, or sends those gathered.
func (w *Wire) cork(on bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.corked = on
	if !on {
		w.owner.sendRaw(w.batch.Bytes())
		w.batch.Reset()
	}
}

// tlsLayer is a Conn's TLS layer.
type tlsLayer struct {
	tls  *tls.Conn
	wire *Wire

	// The goroutine in Serve owns the rest.
	receiver Receiver
	failure  error
}

func (c *tlsLayer) send(data []byte) {
	if len(data) > maxRecord {
		c.wire.cork(true)
		defer c.wire.cork(false)
	}
	_, _ = c.tls.Write(data) // The Wire takes everything, and a broken stream shows as the end of Serve.
}

// Receive decrypts every whole record, and passes the plaintext on in as few pieces as it can.
func (c *tlsLayer) Receive(records []byte) Next {
	buffer := getBuffer(readSize)[:readSize]
	defer putBuffer(buffer)
	c.wire.unread = records
	defer func() { c.wire.unread = nil }()
	for next := Again; ; {
		var filled int
		var err error
		for err == nil && filled < readSize {
			var n int
			n, err = c.tls.Read(buffer[filled:])
			filled += n
		}
		if filled > 0 {
			next = c.receiver.Receive(buffer[:filled])
		}
		switch {
		case next == Stop, errors.Is(err, wouldBlock{}):
			return next
		case err != nil:
			c.failure = err
			return Stop
		}
	}
}

func (c *tlsLayer) serve(r Receiver, serveRaw func(Receiver) error) error {
	c.receiver = r
	// The login may have left records, or plaintext, inside crypto/tls.
	if c.Receive(c.wire.unread) != Stop {
		if err := serveRaw(c); err != nil {
			return err
		}
	}
	return c.failure
}
