package stats

import (
	"sync"
	"time"
)

// Reloads remembers how the loads of the configuration have ended. Any goroutine may use it.
type Reloads struct {
	mu       sync.Mutex
	loadedAt time.Time
	failed   bool
}

// Note takes the outcome of one load.
func (r *Reloads) Note(worked bool, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failed = !worked
	if worked {
		r.loadedAt = now
	}
}

// Latest returns when a load last worked, and whether one has failed since.
func (r *Reloads) Latest() (loadedAt time.Time, failed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.loadedAt, r.failed
}
