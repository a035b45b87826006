package web

import (
	"hash/maphash"
	"net/netip"
	"sync"
	"time"
)

const (
	guessBurst    = 5
	guessInterval = time.Second
	guessRations  = 64
)

// guesses rations password checks. Addresses share a fixed number of rations, so that neither memory nor the total
// rate grows with the number of guessers.
type guesses struct {
	seed maphash.Seed

	mu   sync.Mutex
	full [guessRations]time.Time // when each ration is whole again
}

func (g *guesses) ration(from netip.Addr) *time.Time {
	network, _ := from.Prefix(min(from.BitLen(), 64)) // one IPv6 host has a whole /64
	return &g.full[maphash.Comparable(g.seed, network)%guessRations]
}

// take reports whether the address may have a password checked now.
func (g *guesses) take(from netip.Addr, now time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	full := g.ration(from)
	owed := max(full.Sub(now), 0) + guessInterval
	if owed > guessBurst*guessInterval {
		return false
	}
	*full = now.Add(owed)
	return true
}

// refund makes a right password free.
func (g *guesses) refund(from netip.Addr) {
	g.mu.Lock()
	defer g.mu.Unlock()
	full := g.ration(from)
	*full = full.Add(-guessInterval)
}
