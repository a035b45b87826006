package session

import (
	"hash/maphash"

	"pooler/internal/config"
	"pooler/internal/prepared"
	"pooler/internal/session/connstate"
	"pooler/internal/sql/classify"
)

// Options is a pool's configuration. It is immutable.
type Options struct {
	connstate.Options
	Mode                   config.PoolMode
	MaxPrepared            int
	MaxPacketSize          int
	ResetQuery, CheckQuery string
	// ResetAlways makes ResetQuery follow each transaction.
	ResetAlways  bool
	ExtendedOnly bool
	Shared       *Shared
}

func (o *Options) sessionMode() bool { return o.Mode == config.SessionMode }

// Shared is what one pool's sessions learn from each other. Any goroutine may use it.
type Shared struct {
	seed      maphash.Seed
	parsed    *prepared.ParsedSet
	latencies classify.Latencies
	state     connstate.Shared
}

// NewShared returns the knowledge of a new pool.
func NewShared() *Shared { return &Shared{seed: maphash.MakeSeed(), parsed: prepared.NewParsedSet()} }
