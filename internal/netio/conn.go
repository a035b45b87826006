package netio

import (
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Next is a Receiver's answer to a read.
type Next uint8

// These say what Serve does next.
const (
	// Stop ends Serve. It is the zero value, and so the answer of a Receiver that has recovered from a panic.
	Stop Next = iota
	// Wait suits bytes that will be answered: if the peer closed right after them, the answer finds that out.
	Wait
	// Again suits all others, because a close that arrives with the last bytes raises no event of its own.
	Again
)

// Receiver consumes a Conn's bytes.
type Receiver interface {
	// Receive must not keep data, nor call the Conn's Close.
	Receive(data []byte) Next
}

// Conn is a relayed connection.
type Conn struct {
	net      net.Conn
	socket   socket
	tlsLayer *tlsLayer // tlsLayer is nil without TLS.

	batcher *Batcher // batcher is nil if every write goes directly.

	backlogged atomic.Bool // backlogged mirrors drained != nil, for readers without mu.

	// mu also keeps the descriptor from being closed, and its number reused, under a raw write.
	mu          sync.Mutex
	backlog     Spool         // Unless drained is set, the backlog is what waits for the batcher.
	flushing    int           // So many bytes have left the backlog and are being written.
	drained     chan struct{} // drained is not nil while a goroutine flushes the backlog.
	queued      bool          // The batcher has the Conn in its queue.
	writesEnded bool          // Nothing more is sent once this is set.
	closed      bool          // The descriptor is no longer ours.
}

// New takes over conn, which must have no deadline. A tls.Conn must run over a Wire.
func New(conn net.Conn) *Conn {
	c := &Conn{net: conn}
	if secured, ok := conn.(*tls.Conn); ok {
		wire := secured.NetConn().(*Wire)
		wire.owner = c
		c.net = wire.Conn
		c.tlsLayer = &tlsLayer{tls: secured, wire: wire}
	}
	c.socket = socketOf(c.net)
	return c
}

// Encrypted reports whether this process speaks TLS on the connection.
func (c *Conn) Encrypted() bool { return c.tlsLayer != nil }

// SendThrough makes small writes go with the batcher's others. It must come before the first Send.
func (c *Conn) SendThrough(b *Batcher) {
	if c.socket.usable() {
		c.batcher = b
	}
}

// Serve passes what it reads to r. It returns nil after Stop, and otherwise why reading ended.
func (c *Conn) Serve(r Receiver) error {
	if c.tlsLayer != nil {
		return c.tlsLayer.serve(r, c.serveRaw)
	}
	return c.serveRaw(r)
}

// AwaitBytes may wait until Serve has something to do, on a smaller stack than Serve needs.
func (c *Conn) AwaitBytes() {
	if c.socket.usable() {
		c.socket.awaitBytes()
	}
}

// AwaitClose drops what arrives until the peer has closed its socket, or until an interrupt.
func (c *Conn) AwaitClose() {
	_ = c.serveRaw(discard{}) // However it ends, no more can be done.
}

type discard struct{}

func (discard) Receive([]byte) Next { return Again }

func (c *Conn) serveRaw(r Receiver) error {
	if c.socket.usable() {
		return c.socket.serve(r)
	}
	return c.servePortably(r)
}

func (c *Conn) servePortably(r Receiver) error {
	buffer := getBuffer(smallSize)
	defer func() { putBuffer(buffer) }()
	for {
		n, err := c.net.Read(buffer[:cap(buffer)])
		if n > 0 && r.Receive(buffer[:n]) == Stop {
			return nil
		}
		if err != nil {
			return err
		}
		// A blocked read holds its buffer, so only a busy stream gets a large one.
		size := smallSize
		if n >= smallSize {
			size = readSize
		}
		putBuffer(buffer)
		buffer = getBuffer(size)
	}
}

// Interrupt makes Serve return an error, once it has passed on what it is reading now.
func (c *Conn) Interrupt() {
	c.InterruptAfter(-time.Second)
}

// Resume undoes Interrupt, for another Serve.
func (c *Conn) Resume() {
	_ = c.net.SetReadDeadline(time.Time{}) // This fails only on a closed connection.
}

// InterruptAfter is Interrupt with a delay.
func (c *Conn) InterruptAfter(delay time.Duration) {
	_ = c.net.SetReadDeadline(time.Now().Add(delay)) // This fails only on a closed connection.
}

// CheckPeer interrupts Serve if the peer has closed and Serve may have missed it.
func (c *Conn) CheckPeer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed && c.socket.usable() && c.socket.atEOF() {
		c.Interrupt()
	}
}

// Send writes data, or a copy of it later. A failure shows as the end of Serve.
func (c *Conn) Send(data []byte) {
	if c.tlsLayer != nil && len(data) > 0 {
		c.tlsLayer.send(data)
	} else {
		c.sendRaw(data)
	}
}

func (c *Conn) sendRaw(data []byte) {
	if len(data) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writesEnded {
		return
	}
	if c.drained == nil && c.batcher != nil && c.backlog.Len()+len(data) <= maxBatched && (c.queued || c.batcher.join(c)) {
		c.queued = true
		c.backlog.Append(data)
		return
	}
	c.flushLocked()
	if c.drained == nil && c.socket.usable() {
		data = data[c.socket.write(data):]
	}
	if len(data) > 0 {
		c.backlog.Append(data)
		c.startFlushingLocked()
	}
}

// Flush writes what waits for the batcher. Drained then tells whether the socket has taken everything.
func (c *Conn) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushLocked()
}

func (c *Conn) flushLocked() {
	if c.drained == nil && c.backlog.Len() > 0 {
		c.wroteLocked(c.socket.write(c.backlog.Bytes()))
	}
}

// wroteLocked follows a write of what has waited for the batcher.
func (c *Conn) wroteLocked(n int) {
	c.backlog.Keep(c.backlog.Bytes()[n:])
	if c.backlog.Len() > 0 {
		c.startFlushingLocked()
	}
}

func (c *Conn) startFlushingLocked() {
	if c.drained == nil {
		c.drained = make(chan struct{})
		c.backlogged.Store(true)
		go c.flushBacklog()
	}
}

func (c *Conn) flushBacklog() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.backlog.Len() > 0 {
		batch := c.backlog
		c.backlog, c.flushing = Spool{}, batch.Len()
		c.mu.Unlock()
		_, err := c.net.Write(batch.Bytes())
		batch.Reset()
		c.mu.Lock()
		c.flushing = 0
		if err != nil {
			c.backlog.Reset()
			// The reader gets a moment for the peer's last message, which often says why.
			if !c.writesEnded {
				c.InterruptAfter(100 * time.Millisecond)
			}
			c.writesEnded = true
		}
	}
	if c.writesEnded {
		c.shutWritesLocked()
	}
	close(c.drained)
	c.drained = nil
	c.backlogged.Store(false)
}

// Drained returns nil if there is no backlog, or else a channel that closes when it is written or lost.
func (c *Conn) Drained() <-chan struct{} {
	if !c.backlogged.Load() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.drained
}

// Backlog counts the bytes that the socket has not yet taken.
func (c *Conn) Backlog() int {
	if !c.backlogged.Load() {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.backlog.Len() + c.flushing
}

// CloseWrite ends the sending half after the backlog, which it gives up on after timeout. Reading goes on.
func (c *Conn) CloseWrite(timeout time.Duration) {
	c.sendCloseNotify()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushLocked()
	c.writesEnded = true
	if c.drained == nil {
		c.shutWritesLocked()
		return
	}
	_ = c.net.SetWriteDeadline(time.Now().Add(timeout)) // This fails only on a closed connection.
}

// sendCloseNotify sends close_notify, once. Without it the peer takes the close for an attack.
func (c *Conn) sendCloseNotify() {
	if c.tlsLayer != nil {
		_ = c.tlsLayer.tls.CloseWrite() // The Wire takes everything.
	}
}

func (c *Conn) shutWritesLocked() {
	if half, ok := c.net.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // The peer may be gone, which the reader finds out.
	}
}

// Close waits up to timeout for the backlog, and closes the connection. Serve must not be running.
func (c *Conn) Close(timeout time.Duration) {
	c.sendCloseNotify()
	c.Flush()
	if drained := c.Drained(); drained != nil {
		c.CloseWrite(timeout)
		<-drained
	}
	c.mu.Lock()
	c.writesEnded, c.closed = true, true
	if c.drained == nil {
		c.backlog.Reset() // The batcher must not write to a descriptor that is no longer ours.
	}
	c.mu.Unlock()
	_ = c.net.Close() // Nothing is left to lose.
}
