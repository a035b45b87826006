package logging

import (
	"sync"
	"time"
)

const (
	maxQueued    = 1 << 20               // maxQueued bounds the bytes kept for a destination that has stalled.
	stallTimeout = 50 * time.Millisecond // stallTimeout is how long a caller waits for its write.
	closeTimeout = time.Second           // closeTimeout is how long a destination gets to drain before it is closed.
)

// writeQueue runs one destination's writes in order, and keeps a stalled one, such as a pipe that nobody reads,
// from stalling those who log. The zero value is ready.
type writeQueue struct {
	mu      sync.Mutex
	writes  []func()
	size    int           // size is the bytes in writes.
	drained chan struct{} // drained is closed when the queue empties, and is nil while it is idle.
	stalled bool          // stalled is set from a timeout until the queue has drained.
}

// put returns when write has run, unless the destination has stalled. Past maxQueued the write is lost.
func (q *writeQueue) put(size int, write func()) {
	q.mu.Lock()
	if q.size < maxQueued {
		q.writes = append(q.writes, write)
		q.size += size
	}
	if q.drained == nil {
		q.drained = make(chan struct{})
		go q.drain()
	}
	stalled := q.stalled
	q.mu.Unlock()
	if !stalled {
		q.wait(stallTimeout)
	}
}

func (q *writeQueue) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.writes) > 0 {
		writes := q.writes
		q.writes, q.size = nil, 0
		q.mu.Unlock()
		for _, write := range writes {
			write()
		}
		q.mu.Lock()
	}
	close(q.drained)
	q.drained, q.stalled = nil, false
}

// wait returns when all is written, or after limit.
func (q *writeQueue) wait(limit time.Duration) {
	q.mu.Lock()
	drained := q.drained
	q.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(limit):
		q.mu.Lock()
		defer q.mu.Unlock()
		q.stalled = q.stalled || q.drained == drained
	}
}
