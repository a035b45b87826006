package pool

import "time"

// Moving a connection between pools costs a login, so it happens only when the
// gain is clear.
const (
	// settled is how long a connection must have been unused to count as spare,
	// and how long a busy one stays with its pool at least.
	settled = 100 * time.Millisecond
	// patience is the extra wait that justifies taking from a pool with a larger share.
	patience = 25 * time.Millisecond
	// starving is the extra wait that justifies taking from any pool.
	starving = time.Second
)

// claim asks the members of a full group for the next connection that they release.
type claim struct {
	pool  *Pool
	since Instant // when its oldest waiter came
	has   int     // its live connections and dials
}

// victim returns the longest idle of the group's connections that d may evict,
// or nil. The caller holds Manager.mu.
func (g *group) victim(d demand, now Instant) *Slot {
	var best *Slot
	bestSince := never
	for p := range g.members {
		p.mu.Lock()
		if p != d.pool && p.idle.len > 0 {
			s := p.idle.oldest.item
			spare := now-s.idleSince >= settled || d.has == 0 && now-s.born >= settled
			if (spare || now-d.since >= patience) && s.idleSince < bestSince {
				best, bestSince = s, s.idleSince
			}
		}
		p.mu.Unlock()
	}
	return best
}

// evict retires the slot unless someone has taken it meanwhile.
func (s *Slot) evict() bool {
	s.pool.mu.Lock()
	defer s.pool.unlock()
	if s.state != idle {
		return false
	}
	s.pool.retire(s, reasonEvicted)
	return true
}

// honourClaim reports whether a slot being released should make way for a
// sibling's older waiter. One claim gets one slot.
func (p *Pool) honourClaim(s *Slot, now Instant) bool {
	for _, q := range p.quotas {
		c := q.claim.Load()
		if c == nil || c.pool == p || now-s.born < settled {
			continue
		}
		margin := starving
		if c.has == 0 || p.live() > c.has+1 {
			margin = patience
		}
		if p.waiters.oldestSince(now)-c.since >= margin && q.claim.CompareAndSwap(c, nil) {
			return true
		}
	}
	return false
}
