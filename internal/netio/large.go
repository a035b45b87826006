package netio

import (
	"sync"
	"sync/atomic"
)

// LargeSize is more than any buffer that is used again. So larger data can be held without a copy.
const LargeSize = 1 << 20

// Writer is a Conn's Send for a peer that may be sent very large messages. Conn would copy what the socket does not
// take. Writer passes it on piece by piece, as the socket drains.
type Writer struct {
	conn *Conn
	// busy mirrors done != nil, for callers without mu.
	busy atomic.Bool

	// mu guards the rest.
	mu     sync.Mutex
	queued [][]byte
	// done is not nil while a goroutine works through queued.
	done chan struct{}
}

// NewWriter returns the Writer through which everything must then be sent.
func NewWriter(conn *Conn) *Writer { return &Writer{conn: conn} }

// Send is Conn.Send, except that data over LargeSize must never change afterwards.
func (w *Writer) Send(data []byte) {
	if len(data) <= LargeSize && !w.busy.Load() {
		w.conn.Send(data)
		return
	}
	if len(data) <= LargeSize {
		data = append([]byte(nil), data...)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queued = append(w.queued, data)
	if w.done == nil {
		w.done = make(chan struct{})
		w.busy.Store(true)
		go w.sendQueued()
	}
}

func (w *Writer) sendQueued() {
	for piece := w.nextPiece(); piece != nil; piece = w.nextPiece() {
		w.conn.Send(piece)
		if drained := w.conn.Drained(); drained != nil {
			<-drained
		}
	}
}

// nextPiece returns nil when nothing is left.
func (w *Writer) nextPiece() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.queued) > 0 && len(w.queued[0]) == 0 {
		w.queued[0], w.queued = nil, w.queued[1:]
	}
	if len(w.queued) == 0 {
		close(w.done)
		w.queued, w.done = nil, nil
		w.busy.Store(false)
		return nil
	}
	piece := w.queued[0][:min(len(w.queued[0]), readSize)]
	w.queued[0] = w.queued[0][len(piece):]
	return piece
}

// Drained is Conn.Drained.
func (w *Writer) Drained() <-chan struct{} {
	if w.busy.Load() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.done != nil {
			return w.done
		}
	}
	return w.conn.Drained()
}
