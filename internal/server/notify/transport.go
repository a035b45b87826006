package notify

import (
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"go.uber.org/zap"

	"pooler/internal/process/panics"
	"pooler/internal/proto"
)

const (
	maxMessage   = 1 << 20
	maxBatch     = 256 // An index into a batch must fit in subscriber.pending.
	closeTimeout = 2 * time.Second
)

type message struct {
	kind byte
	body []byte
}

// transport reads and writes on goroutines of its own: a server that is busy sending notifications does not read.
type transport struct {
	log     *zap.Logger
	socket  net.Conn
	in      chan message // in is closed when reading fails.
	err     error        // err says why, once in is closed.
	writers sync.WaitGroup
}

func openTransport(socket net.Conn, log *zap.Logger) *transport {
	t := &transport{log: log, socket: socket, in: make(chan message, maxBatch)}
	go func() {
		defer close(t.in)
		if err := panics.Catch(log, t.read); err != nil {
			t.err = err
		}
	}()
	return t
}

func (t *transport) read() {
	reader := proto.NewHandshake(t.socket)
	for {
		kind, body, err := reader.Read(maxMessage)
		if err != nil {
			t.err = fmt.Errorf("the server connection for LISTEN broke: %w", err)
			return
		}
		t.in <- message{kind, body}
	}
}

// send leaves a failure to the reader, which may still get the server's reason.
func (t *transport) send(data []byte) {
	t.writers.Go(func() {
		if panics.Catch(t.log, func() { _, _ = t.socket.Write(data) }) != nil {
			_ = t.socket.Close() // No answer will come, so the reader must not wait for one.
		}
	})
}

// close waits for the server to close its end, which it does when its process has given up its connection slot.
func (t *transport) close(timeout time.Duration) {
	t.socket.SetDeadline(time.Now().Add(timeout))
	t.send(proto.Append(nil, &pgproto3.Terminate{}))
	for range t.in {
	}
	_ = t.socket.Close()
	t.writers.Wait()
}
