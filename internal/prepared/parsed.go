package prepared

import (
	"hash/maphash"
	"sync/atomic"

	"pooler/internal/sql/settings"
)

// ParsedSet holds hashes of the statements that have parsed cleanly in one pool. A false match only delays an error.
type ParsedSet struct {
	seed   maphash.Seed
	hashes [512]atomic.Uint64
}

// NewParsedSet returns an empty set.
func NewParsedSet() *ParsedSet { return &ParsedSet{seed: maphash.MakeSeed()} }

// find gives each statement two places, so that one collision does not push it out.
func (p *ParsedSet) find(definition string, context settings.Values) (first, second *atomic.Uint64, hash uint64) {
	hash = maphash.String(p.seed, definition) ^ context.Hash(p.seed)
	size := uint64(len(p.hashes))
	return &p.hashes[hash%size], &p.hashes[(hash>>32)%size], hash
}

func (p *ParsedSet) add(definition string, context settings.Values) {
	first, second, hash := p.find(definition, context)
	first.Store(hash)
	second.Store(hash)
}

func (p *ParsedSet) has(definition string, context settings.Values) bool {
	first, second, hash := p.find(definition, context)
	return first.Load() == hash || second.Load() == hash
}
