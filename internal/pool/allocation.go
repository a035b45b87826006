package pool

import (
	"cmp"
	"slices"
	"time"
)

// holdBackPeriod is how long a pool that needs two full quotas at once may keep its place
// in one while it waits for the other. It then stands aside for as long, so
// that a stuck quota cannot block the other for good.
const holdBackPeriod = 500 * time.Millisecond

// demand is the dials that one pool wants in one pass of the manager.
type demand struct {
	pool       *Pool
	dials      int
	forWaiters int     // So many of the dials are for waiters. The rest are for MinSize, and evict nothing.
	since      Instant // The oldest waiter arrived at this time, or never.
	backends   int     // The pool has so many live backends and dials.
}

// groupAllocation is what one pass has decided about a group so far.
type groupAllocation struct {
	heldBack int    // So many places are kept for older demands that cannot dial yet.
	claim    *claim // The claim is that of the oldest demand that found nothing to evict.
	searched bool   // A search has found nothing left to evict.
}

type allocation map[*quotaGroup]*groupAllocation

func (al allocation) of(g *quotaGroup) *groupAllocation {
	if al[g] == nil {
		al[g] = &groupAllocation{}
	}
	return al[g]
}

func (al allocation) heldBackIn(g *quotaGroup) int {
	if al[g] == nil {
		return 0
	}
	return al[g].heldBack
}

// allocateLocked shares out the room in the quotas, oldest waiter first, and replaces the claims of the previous pass. Its
// lock, and that of the methods below, is Manager.mu.
func allocateLocked(demands []demand, previous allocation, now Instant) allocation {
	slices.SortFunc(demands, func(a, b demand) int { return cmp.Compare(a.since, b.since) })
	al := allocation{}
	for _, d := range demands {
		al.serveLocked(d, now)
	}
	for g := range previous {
		if al[g] == nil {
			g.claim.Store(nil)
		}
	}
	for g, a := range al {
		g.claim.Store(a.claim)
	}
	return al
}

func (al allocation) serveLocked(d demand, now Instant) {
	p := d.pool
	n := d.dials
	tightest := p.quotas[databaseQuota].quotaGroup
	for _, q := range p.quotas {
		room := max(0, q.free()-al.heldBackIn(q.quotaGroup))
		// Of two full quotas, the pool queues at the one that fewer share, so that it stands in the way of fewer.
		if room < n || room == n && len(q.members) < len(tightest.members) {
			n, tightest = room, q.quotaGroup
		}
	}
	p.startDialsLocked(n, now)
	if n == d.dials {
		return
	}
	since := never
	if d.forWaiters > n {
		since = d.since
	}
	p.throttleLocked(tightest, since, now)
	d.backends += n
	for range d.forWaiters - n {
		if !al.makeRoomLocked(d, now) {
			return
		}
		al.holdBackLocked(p)
		d.backends++
	}
}

func (al allocation) holdBackLocked(p *Pool) {
	for _, q := range p.quotas {
		al.of(q.quotaGroup).heldBack++
	}
}

// makeRoomLocked reports whether one more backend will fit once retired ones have closed, evicting idle ones to that end.
// Failing that it claims a busy one.
func (al allocation) makeRoomLocked(d demand, now Instant) bool {
	var full, busy []*quotaGroup
	var candidates []*Slot
	for _, q := range d.pool.quotas {
		if q.freeSoon() > al.heldBackIn(q.quotaGroup) {
			continue
		}
		a := al.of(q.quotaGroup)
		full = append(full, q.quotaGroup)
		if !a.searched {
			if s := q.evictionCandidateLocked(d, now); s != nil {
				candidates = append(candidates, s)
				continue
			}
		}
		a.searched = true
		busy = append(busy, q.quotaGroup)
	}
	mayHoldBack := (now-d.since)/holdBackPeriod%2 == 1
	if len(full) > 1 && len(busy) > 0 && !mayHoldBack {
		return false // Room won in one quota would be gone before the other had any.
	}
	evicted := true
	for _, s := range slices.Compact(candidates) { // One backend may be in both groups.
		evicted = s.evict() && evicted
	}
	claimed := false
	for _, g := range busy {
		if a := al.of(g); a.claim == nil {
			a.claim = &claim{pool: d.pool, since: d.since, backends: d.backends}
			claimed = true
		}
	}
	if claimed && mayHoldBack {
		al.holdBackLocked(d.pool)
	}
	return evicted && len(busy) == 0
}
