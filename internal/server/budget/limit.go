package budget

import (
	"maps"
	"slices"
	"time"
)

// limit is one subject's budget, and its use, as of the latest balance.
type limit struct {
	size       int // This process may hold so many backends.
	borrowable int // A helper may borrow so many beyond size.
	others     int

	pooled  int
	helpers int              // So many helpers are being dialled or open.
	queued  int              // So many helpers wait for room.
	parts   map[string]*part // parts has one part for each host list.
}

// part is what the pools of one host list have of a limit.
type part struct {
	Claim
	share int
}

func (lim *limit) inUse() int { return lim.pooled + lim.helpers }

// forPools leaves the pools one place even if the helpers then have to borrow.
func (lim *limit) forPools() int {
	left := lim.size - lim.helpers - lim.queued
	return max(0, left, min(1, lim.size, left+lim.borrowable))
}

func (lim *limit) partOf(hosts string) *part {
	if lim.parts[hosts] == nil {
		lim.parts[hosts] = &part{}
	}
	return lim.parts[hosts]
}

func (lim *limit) want() (n int) {
	for _, p := range lim.parts {
		n += p.Want
	}
	return n
}

// short reports whether the limit holds a pool back.
func (lim *limit) short() bool { return lim.want() > lim.forPools() }

func (lim *limit) divide(now time.Time) {
	names := slices.Sorted(maps.Keys(lim.parts))
	claims := make([]Claim, len(names))
	for i, name := range names {
		claims[i] = lim.parts[name].Claim
	}
	for i, share := range Divide(lim.forPools(), claims, rotationOf(lim.forPools(), claims, now.Unix())) {
		lim.parts[names[i]].share = share
	}
}

// rotationOf moves the remainder on each second, but only if some claim would otherwise get nothing: each move costs a login.
func rotationOf(total int, claims []Claim, seconds int64) int {
	for i, share := range Divide(total, claims, 0) {
		if share == 0 && claims[i].Want > 0 {
			return int(seconds % int64(len(claims)))
		}
	}
	return 0
}

// sumLocked is the arithmetic of a server that has been measured.
func (t *Tracker) sumLocked(s *server) Sum {
	sum := Sum{Ceiling: s.reading.Ceiling, Reserved: s.reading.Reserved, Headroom: t.cfg.ServerBudgetHeadroom}
	if t.fixedLocked() {
		sum.Headroom = 0
	}
	if t.inFleetLocked() && t.fixedLocked() {
		sum.Headroom = joinHeadroom(int(t.cfg.ServerBudget))
	} else if t.inFleetLocked() {
		sum.Headroom += joinHeadroom(sum.Left())
	}
	for pid := range s.others {
		if s.lease.owners[pid] == 0 {
			sum.Others++
		}
	}
	return sum
}

// totalLocked is what this process, or its whole fleet, may hold at a server.
func (t *Tracker) totalLocked(s *server) int {
	switch {
	case t.fixedLocked() && t.inFleetLocked() && s.reading != nil:
		return max(0, int(t.cfg.ServerBudget)-t.sumLocked(s).Headroom-len(s.lease.orphans))
	case t.fixedLocked():
		return int(t.cfg.ServerBudget)
	case s.reading == nil:
		return Unlimited
	}
	return t.sumLocked(s).Left()
}

// resetLimitsLocked sizes a server's limits. Their use is still to be counted.
func (t *Tracker) resetLimitsLocked(s *server, now time.Time) {
	s.limits = map[subject]*limit{}
	if t.offLocked() {
		return
	}
	whole := s.limitOn(subject{})
	whole.size, whole.borrowable = t.totalLocked(s), t.cfg.ServerBudgetHeadroom
	if t.fixedLocked() {
		whole.borrowable = 1
	} else if s.reading != nil {
		sum := t.sumLocked(s)
		whole.others = sum.Others
		whole.borrowable = min(whole.borrowable, max(0, sum.Ceiling-sum.Reserved-sum.Others))
	}
	for who, entry := range s.catalog {
		if entry.limit != Unlimited {
			t.sizeLimitLocked(s, who, entry)
		}
	}
	for who, r := range s.refusals {
		n := r.allows(now)
		if n == Unlimited {
			delete(s.refusals, who)
			continue
		}
		if lim := s.limitOn(who); n < lim.size {
			lim.size, lim.borrowable = n, 0
		}
	}
}

// sizeLimitLocked is for a role or database. The members of a fleet that use it get equal parts.
func (t *Tracker) sizeLimitLocked(s *server, who subject, entry catalogEntry) {
	lim, members := s.limitOn(who), map[uint32]bool{0: true}
	for pid, b := range s.others {
		if who.scope == oneRole && b.Role == entry.oid || who.scope == oneDatabase && b.Database == entry.oid {
			lim.others++
			members[s.lease.owners[pid]] = true
		}
	}
	lim.size = max(0, entry.limit-lim.others)
	if t.inFleetLocked() {
		const least = 2 // That is the monitor, and one backend to work with.
		lim.size = min(lim.size, max(least, (entry.limit-joinHeadroom(entry.limit))/len(members)))
	}
}

func (s *server) limitOn(who subject) *limit {
	if s.limits[who] == nil {
		s.limits[who] = &limit{size: Unlimited, parts: map[string]*part{}}
	}
	return s.limits[who]
}
