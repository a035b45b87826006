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
	maxMessage = 1 << 20
	maxBatch   = 256 // an index must fit in member.due
	closeWait  = 5 * time.Second
)

type message struct {
	kind byte
	body []byte
}

// wire reads and writes on goroutines of its own: a server that is busy sending notifications does not read.
type wire struct {
	log     *zap.Logger
	socket  net.Conn
	in      chan message // closed when reading fails
	err     error        // why, once in is closed
	writers sync.WaitGroup
}

func openWire(socket net.Conn, log *zap.Logger) *wire {
	w := &wire{log: log, socket: socket, in: make(chan message, maxBatch)}
	go func() {
		defer close(w.in)
		if err := panics.Catch(log, w.read); err != nil {
			w.err = err
		}
	}()
	return w
}

func (w *wire) read() {
	reader := proto.NewHandshake(w.socket)
	for {
		kind, body, err := reader.Read(maxMessage)
		if err != nil {
			w.err = fmt.Errorf("the server connection for LISTEN broke: %w", err)
			return
		}
		w.in <- message{kind, body}
	}
}

// send leaves a failure to the reader, which may still get the server's reason.
func (w *wire) send(data []byte) {
	w.writers.Go(func() {
		if panics.Catch(w.log, func() { _, _ = w.socket.Write(data) }) != nil {
			_ = w.socket.Close() // No answer will come, so the reader must not wait for one.
		}
	})
}

// close waits for the server to close its end, which it does when its process has given up its connection slot.
func (w *wire) close() {
	w.socket.SetDeadline(time.Now().Add(closeWait))
	w.send(proto.Append(nil, &pgproto3.Terminate{}))
	for range w.in {
	}
	_ = w.socket.Close()
	w.writers.Wait()
}
