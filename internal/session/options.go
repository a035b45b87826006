package session

import (
	"hash/maphash"
	"sync/atomic"

	"pooler/internal/config"
	"pooler/internal/settings"
)

// Options is a pool's configuration. It is immutable.
type Options struct {
	Mode                   config.PoolMode
	MaxPrepared            int
	MaxPacketSize          int
	ResetQuery, CheckQuery string
	Shared                 *Shared
}

// Shared is what one pool's sessions learn from each other. Any goroutine may use it.
type Shared struct {
	seed maphash.Seed
	// parsed holds hashes of statements that have parsed cleanly. A false match only delays an error.
	parsed [512]atomic.Uint64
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
