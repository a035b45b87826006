package netio

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// maxBatch is the most writes in one system call.
	maxBatch = 64
	// maxBatched is the most bytes that wait for a batch on one Conn.
	maxBatched = 8 << 10

	// A batch of worthwhile writes or more earns so much credit, and each smaller one spends one.
	worthwhile, fullCredit = 4, 16
	// trialInterval is the number of writes between two batches that are begun without credit.
	trialInterval = 256
)

// Batcher gathers the small writes of one round of the scheduler, and makes them in one system call. Each write wakes a
// process, which would otherwise take our core before the next. While there is little to gather, writes go directly.
type Batcher struct {
	ring *ring
	// opened gets a signal when the first Conn joins queued.
	opened chan struct{}
	// gathering is set while there is credit or an open batch, and direct counts the writes while it is not.
	gathering atomic.Bool
	direct    atomic.Uint32

	// mu guards the rest. It comes after a Conn's lock.
	mu      sync.Mutex
	queued  []*Conn
	credit  int
	stopped bool
}

// batchedWrite is one Conn's part of a batch.
type batchedWrite struct {
	conn   *Conn
	socket socket
	data   []byte
	sent   int
}

// StartBatcher returns why io_uring cannot be used, or a Batcher that works until ctx ends. Writes go directly after that.
func StartBatcher(ctx context.Context) (*Batcher, error) {
	r, err := newRing()
	if err != nil {
		return nil, err
	}
	b := &Batcher{ring: r, opened: make(chan struct{}, 1)}
	context.AfterFunc(ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.stopped = true
		close(b.opened)
	})
	go b.run()
	return b, nil
}

// join reports whether the Conn, whose lock is held, is to be written with the next batch.
func (b *Batcher) join(c *Conn) bool {
	if !b.gathering.Load() && b.direct.Add(1)%trialInterval != 0 {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopped {
		return false
	}
	b.queued = append(b.queued, c)
	if len(b.queued) == 1 {
		b.gathering.Store(true)
		b.opened <- struct{}{}
	}
	return true
}

func (b *Batcher) run() {
	defer b.ring.close()
	var conns []*Conn
	writes := make([]batchedWrite, 0, maxBatch)
	for range b.opened {
		runtime.Gosched() // Every goroutine that can run goes first.
		conns = b.take(conns[:0])
		for rest := conns; len(rest) > 0; rest = rest[min(len(rest), maxBatch):] {
			b.send(rest[:min(len(rest), maxBatch)], writes)
		}
		clear(conns)
	}
}

func (b *Batcher) take(empty []*Conn) (conns []*Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	conns, b.queued = b.queued, empty
	b.credit = max(b.credit-1, 0)
	if len(conns) >= worthwhile {
		b.credit = max(b.credit, fullCredit)
	}
	b.gathering.Store(b.credit > 0)
	return conns
}

// send holds each Conn's lock until its write is over, so that no descriptor is closed and reused under the kernel's hands.
func (b *Batcher) send(conns []*Conn, writes []batchedWrite) {
	for _, c := range conns {
		c.mu.Lock()
		c.queued = false
		if c.drained != nil || c.backlog.Len() == 0 {
			c.mu.Unlock()
			continue
		}
		writes = append(writes, batchedWrite{conn: c, socket: c.socket, data: c.backlog.Bytes()})
	}
	if len(writes) == 1 {
		writes[0].sent = writes[0].socket.write(writes[0].data)
	} else if len(writes) > 1 {
		b.ring.send(writes)
	}
	for _, w := range writes {
		w.conn.wroteLocked(w.sent)
		w.conn.mu.Unlock()
	}
	clear(writes)
}
