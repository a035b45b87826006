package logging

import (
	"sync"
	"time"
)

const (
	spoolLimit = 1 << 20               // bytes kept for a destination that has stalled
	stallAfter = 50 * time.Millisecond // how long a caller waits for its write
	lastChance = time.Second           // how long a destination gets before it is closed
)

// spool runs one destination's writes in order, and keeps a stalled one, such as a pipe that nobody reads,
// from stalling those who log. The zero value is ready.
type spool struct {
	mu      sync.Mutex
	writes  []func()
	size    int           // of writes, in bytes
	drained chan struct{} // nil while nothing is being written
	stalled bool          // until it has drained
}

// put returns when write has run, unless the destination has stalled. Past spoolLimit the write is lost.
func (s *spool) put(size int, write func()) {
	s.mu.Lock()
	if s.size < spoolLimit {
		s.writes, s.size = append(s.writes, write), s.size+size
	}
	if s.drained == nil {
		s.drained = make(chan struct{})
		go s.drain()
	}
	stalled := s.stalled
	s.mu.Unlock()
	if !stalled {
		s.await(stallAfter)
	}
}

func (s *spool) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.writes) > 0 {
		writes := s.writes
		s.writes, s.size = nil, 0
		s.mu.Unlock()
		for _, write := range writes {
			write()
		}
		s.mu.Lock()
	}
	close(s.drained)
	s.drained, s.stalled = nil, false
}

// await returns when all is written, or after limit.
func (s *spool) await(limit time.Duration) {
	s.mu.Lock()
	drained := s.drained
	s.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(limit):
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stalled = s.stalled || s.drained == drained
	}
}
