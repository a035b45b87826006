package session

import (
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"pooler/internal/sql/settings"
)

// Shared is what one pool's sessions learn from each other. Any goroutine may use it.
type Shared struct {
	seed maphash.Seed
	// parsed holds hashes of statements that have parsed cleanly. A false match only delays an error.
	parsed [512]atomic.Uint64
	pins   atomic.Int64
	record record

	hasReaders atomic.Bool  // of lastval or currval
	guarded    atomic.Int64 // requests that were guarded before any reader came
	lingers    atomic.Int64 // that readers have earned

	mu       sync.Mutex // guards all below
	custom   []string   // names of custom settings, sorted
	routines string     // the state of pg_proc when its sources were last read
}

// NewShared returns the knowledge of a new pool.
func NewShared() *Shared { return &Shared{seed: maphash.MakeSeed()} }

func (sh *Shared) parsedSlots(body string, context settings.Values) (first, second *atomic.Uint64, hash uint64) {
	hash = maphash.String(sh.seed, body) ^ context.Hash(sh.seed)
	size := uint64(len(sh.parsed))
	return &sh.parsed[hash%size], &sh.parsed[(hash>>32)%size], hash
}

func (sh *Shared) noteParsed(body string, context settings.Values) {
	first, second, hash := sh.parsedSlots(body, context)
	first.Store(hash)
	second.Store(hash)
}

func (sh *Shared) hasParsed(body string, context settings.Values) bool {
	first, second, hash := sh.parsedSlots(body, context)
	return first.Load() == hash || second.Load() == hash
}

func (sh *Shared) reservePin(limit int) bool {
	for {
		pins := sh.pins.Load()
		if pins >= int64(limit) {
			return false
		}
		if sh.pins.CompareAndSwap(pins, pins+1) {
			return true
		}
	}
}

// expectsReaders reports whether an INSERT is worth a DISCARD SEQUENCES, which also drops a sequence's cached values.
// A pool stops paying that once it has shown that nobody reads.
func (sh *Shared) expectsReaders() bool {
	const trial = 1000
	return sh.hasReaders.Load() || sh.guarded.Load() < trial && sh.guarded.Add(1) <= trial
}

// noteReader earns a few lingers, so that a pool whose clients seldom read seldom waits for them.
func (sh *Shared) noteReader() {
	const earned, most = 4, 64
	sh.hasReaders.Store(true)
	if sh.lingers.Load() < most {
		sh.lingers.Add(earned)
	}
}

func (sh *Shared) spendLinger() bool { return sh.lingers.Load() > 0 && sh.lingers.Add(-1) >= 0 }

func (sh *Shared) customNames() (names []string, routines string) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	return slices.Clone(sh.custom), sh.routines
}

func (sh *Shared) learnCustomNames(names []string, routines string) {
	const maxCustomNames = 256
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.routines = routines
	for _, name := range names {
		if at, known := slices.BinarySearch(sh.custom, name); !known && len(sh.custom) < maxCustomNames {
			sh.custom = slices.Insert(sh.custom, at, name)
		}
	}
}
