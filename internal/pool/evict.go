package pool

import (
	"iter"
	"maps"
	"time"
)

// Moving a backend between pools costs a login, so it happens only when the gain is clear.
const (
	// minEvictionAge is how long a backend must have been unused to count as spare, and how long a busy one stays with its
	// pool at least.
	minEvictionAge = 100 * time.Millisecond
	// evictionDelay is the extra wait that justifies taking from a pool with a larger share.
	evictionDelay = 25 * time.Millisecond
	// starvationDelay is the extra wait that justifies taking from any pool.
	starvationDelay = time.Second
)

// claim asks the members of a full group for the next backend that they release.
type claim struct {
	pool     *Pool
	since    Instant // The pool's oldest waiter arrived at this time.
	backends int     // The pool has so many live backends and dials.
}

// evictionCandidateLocked returns the group's longest idle backend that d may evict, or nil. Its lock is Manager.mu.
func (g *quotaGroup) evictionCandidateLocked(d demand, now Instant) *Slot {
	var best *Slot
	bestSince := never
	for p := range g.connectedMembersLocked(d.pool.manager) {
		p.mu.Lock()
		if p != d.pool && p.idle.len > p.waiters.KeptFree() && p.mayYieldLocked(d.backends) {
			s := p.idle.oldest.item
			spare := now-s.idleSince >= minEvictionAge || d.backends == 0 && now-s.connectedAt >= minEvictionAge
			if (spare || now-d.since >= evictionDelay) && s.idleSince < bestSince {
				best, bestSince = s, s.idleSince
			}
		}
		p.mu.Unlock()
	}
	return best
}

// connectedMembersLocked yields at least the members that have a backend. Thousands of pools may share a few backends, so
// it goes through whichever list is shorter. Its lock is Manager.mu.
func (g *quotaGroup) connectedMembersLocked(m *Manager) iter.Seq[*Pool] {
	if len(g.members) <= m.connected.len {
		return maps.Keys(g.members)
	}
	return func(yield func(*Pool) bool) {
		for n := m.connected.oldest; n != nil; n = n.newer {
			isMember := n.item.quotas[g.key.kind].quotaGroup == g
			if isMember && !yield(n.item) {
				return
			}
		}
	}
}

// evict retires the slot unless someone has taken it meanwhile.
func (s *Slot) evict() bool {
	s.pool.mu.Lock()
	defer s.pool.unlockAndRetire()
	if s.state != idle {
		return false
	}
	s.pool.retireLocked(s, reasonEvicted)
	return true
}

// contendingSinceLocked leaves out the waiters that only their own maximum holds back.
func (p *Pool) contendingSinceLocked(now Instant) Instant {
	if p.waiters.Wanted() == 0 {
		return now
	}
	return p.waiters.OldestSince(now)
}

// satisfyClaimLocked reports whether a slot being released should close for another pool's older waiter. One claim gets one
// slot.
func (p *Pool) satisfyClaimLocked(s *Slot, now Instant) bool {
	for _, q := range p.quotas {
		c := q.claim.Load()
		if c == nil || c.pool == p || now-s.connectedAt < minEvictionAge || !p.mayYieldLocked(c.backends) {
			continue
		}
		margin := starvationDelay
		if c.backends == 0 || p.liveLocked() > c.backends+1 {
			margin = evictionDelay
		}
		if p.contendingSinceLocked(now)-c.since >= margin && q.claim.CompareAndSwap(c, nil) {
			return true
		}
	}
	return false
}
