package session

import (
	"hash/maphash"

	"pooler/internal/config"
	"pooler/internal/prepared"
	"pooler/internal/server/catalog"
	"pooler/internal/session/connstate"
	"pooler/internal/sql/classify"
	"pooler/internal/sql/normalize"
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
	// Login, unless nil, follows what a new connection of the pool's user would get.
	Login *catalog.Login
	// Changes, unless nil, hears of the DDL that clients commit.
	Changes *catalog.Changes
}

func (o *Options) sessionMode() bool { return o.Mode == config.SessionMode }

// Shared is what one pool's sessions learn from each other. Any goroutine may use it.
type Shared struct {
	seed       maphash.Seed
	parsed     *prepared.ParsedSet
	latencies  classify.Latencies
	normalized normalize.Cache
	state      connstate.Shared
}

// NewShared returns the knowledge of a new pool.
func NewShared() *Shared { return &Shared{seed: maphash.MakeSeed(), parsed: prepared.NewParsedSet()} }

// SetMultiplexed says whether the pool's server is itself a transaction pooler.
func (sh *Shared) SetMultiplexed(multiplexed bool) { sh.state.SetMultiplexed(multiplexed) }
