package registry

import (
	"maps"
	"slices"
	"sync"
	"time"

	"pooler/internal/pool"
)

// inUse is the few of a registry's pools or databases that periodic work must look at. Its lock comes after all others.
type inUse[T comparable] struct {
	mu      sync.Mutex
	members map[T]struct{}
}

func (u *inUse[T]) add(member T) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.members == nil {
		u.members = map[T]struct{}{}
	}
	u.members[member] = struct{}{}
}

// takeAll empties the set. The caller adds again what is still in use, so that it cannot undo another's add.
func (u *inUse[T]) takeAll() []T {
	u.mu.Lock()
	defer u.mu.Unlock()
	members := slices.Collect(maps.Keys(u.members))
	u.members = nil
	return members
}

// PoolsInUse lists the pools that have or want a backend, or did at the latest sample.
func (r *Registry) PoolsInUse() []*Pool {
	r.sampled.mu.Lock()
	defer r.sampled.mu.Unlock()
	return slices.Collect(maps.Keys(r.sampled.members))
}

// SamplePools adds the time since the last call to the history of each pool that is in use, and returns their number. The
// other histories catch up when they are next needed.
func (r *Registry) SamplePools(elapsed time.Duration) int {
	pools := r.sampled.takeAll()
	number := r.samples.Load() + 1
	for _, p := range pools {
		wasBusy := p.sample(number, elapsed)
		if wasBusy || p.Backends.Snapshot() != (pool.Snapshot{}) {
			r.sampled.add(p)
		}
	}
	r.samples.Store(number)
	return len(pools)
}

// listeningLocked lists the databases whose listeners have ever connected.
func (r *Registry) listeningLocked() (databases []*database) {
	for _, db := range r.listening.takeAll() {
		if r.databases[db.name] == db {
			r.listening.add(db)
			databases = append(databases, db)
		}
	}
	return databases
}

// PoolCount counts the pools of every kind.
func (r *Registry) PoolCount() int { return r.manager.Len() }
