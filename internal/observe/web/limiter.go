package web

import (
	"hash/maphash"
	"net/netip"
	"sync"
	"time"
)

const (
	loginBurst    = 5
	loginInterval = time.Second
	loginBuckets  = 64
)

// loginLimiter rations password checks. Addresses share a fixed number of rations, so that neither memory nor the total
// rate grows with the number of guessers.
type loginLimiter struct {
	seed maphash.Seed

	mu   sync.Mutex
	full [loginBuckets]time.Time // when each ration is whole again
}

func (l *loginLimiter) bucketLocked(from netip.Addr) *time.Time {
	network, _ := from.Prefix(min(from.BitLen(), 64)) // one IPv6 host has a whole /64
	return &l.full[maphash.Comparable(l.seed, network)%loginBuckets]
}

// take reports whether the address may have a password checked now.
func (l *loginLimiter) take(from netip.Addr, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	full := l.bucketLocked(from)
	owed := max(full.Sub(now), 0) + loginInterval
	if owed > loginBurst*loginInterval {
		return false
	}
	*full = now.Add(owed)
	return true
}

// refund makes a right password free.
func (l *loginLimiter) refund(from netip.Addr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	full := l.bucketLocked(from)
	*full = full.Add(-loginInterval)
}
