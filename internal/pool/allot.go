package pool

import (
	"cmp"
	"slices"
	"time"
)

// turn is how long a pool that needs two full quotas at once may keep its place
// in one while it waits for the other. It then stands aside for as long, so
// that a stuck quota cannot block the other for good.
const turn = 500 * time.Millisecond

// demand is the dials that one pool wants in one pass of the manager.
type demand struct {
	pool   *Pool
	dials  int
	urgent int     // those for waiters; the rest are for MinSize and evict nothing
	since  Instant // when the oldest waiter came, or never
	has    int     // live connections and dials
}

// account is what one pass has decided about a group so far.
type account struct {
	promised int    // room kept for older demands that cannot dial yet
	claim    *claim // of the oldest demand that found nothing to evict
	searched bool   // there is nothing left to evict
}

type ledger map[*group]*account

func (l ledger) of(g *group) *account {
	if l[g] == nil {
		l[g] = &account{}
	}
	return l[g]
}

// allot shares out the room in the quotas, oldest waiter first, and replaces
// the claims of the previous pass. The caller holds Manager.mu.
func allot(demands []demand, previous ledger, now Instant) ledger {
	slices.SortFunc(demands, func(a, b demand) int { return cmp.Compare(a.since, b.since) })
	l := ledger{}
	for _, d := range demands {
		l.serve(d, now)
	}
	for g := range previous {
		if l[g] == nil {
			g.claim.Store(nil)
		}
	}
	for g, a := range l {
		g.claim.Store(a.claim)
	}
	return l
}

func (l ledger) serve(d demand, now Instant) {
	p := d.pool
	n := d.dials
	for _, q := range p.quotas {
		n = max(0, min(n, q.free()-l.of(q.group).promised))
	}
	p.startDials(n, now)
	if n == d.dials {
		return
	}
	p.throttle(d.urgent > n, now)
	d.has += n
	for range d.urgent - n {
		if !l.makeRoom(d, now) {
			return
		}
		l.promise(p)
		d.has++
	}
}

func (l ledger) promise(p *Pool) {
	for _, q := range p.quotas {
		l.of(q.group).promised++
	}
}

// makeRoom reports whether one more connection will fit once retired ones have
// closed, evicting idle ones to that end. Failing that it claims a busy one.
func (l ledger) makeRoom(d demand, now Instant) bool {
	var full, busy []*group
	var victims []*Slot
	for _, q := range d.pool.quotas {
		a := l.of(q.group)
		if q.freeSoon() > a.promised {
			continue
		}
		full = append(full, q.group)
		if !a.searched {
			if s := q.victim(d, now); s != nil {
				victims = append(victims, s)
				continue
			}
		}
		a.searched = true
		busy = append(busy, q.group)
	}
	myTurn := (now-d.since)/turn%2 == 1
	if len(full) > 1 && len(busy) > 0 && !myTurn {
		return false // room won in one quota would be gone before the other had any
	}
	evicted := true
	for _, s := range slices.Compact(victims) { // one connection may be in both groups
		evicted = s.evict() && evicted
	}
	claimed := false
	for _, g := range busy {
		if a := l.of(g); a.claim == nil {
			a.claim = &claim{pool: d.pool, since: d.since, has: d.has}
			claimed = true
		}
	}
	if claimed && myTurn {
		l.promise(d.pool)
	}
	return evicted && len(busy) == 0
}
