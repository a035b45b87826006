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
	room       int // This is size before leases and turns change it.
	// expected is what size will soon be, while it is low only for lack of clients or of a renewal. Otherwise it is 0.
	expected int
	// The server itself allows ceiling connections, and those that are not this process's occupy so many.
	ceiling, occupied int

	pooled   int
	helpers  int // So many helpers are being dialled or open.
	queued   int // So many helpers wait for room.
	optional int // So many of both are watchers, or a monitor that holds no lease.
	watchers int
	parts    map[string]*part // parts has one part for each host list.
}

// part is what the pools of one host list have of a limit.
type part struct {
	Claim
	share int
}

func (lim *limit) inUse() int { return lim.pooled + lim.helpers }

func (lim *limit) requiredHelpers() int { return lim.helpers + lim.queued - lim.optional }

// forPools leaves the pools one place even if the helpers then have to borrow. No optional helper takes their last backend.
func (lim *limit) forPools() int {
	left := lim.size - lim.helpers - lim.queued
	borrowed := min(1, lim.size, left+lim.borrowable)
	kept := min(1, lim.size, lim.pooled, left+lim.borrowable+lim.optional)
	return max(0, left, borrowed, kept)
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
	if len(lim.parts) == 1 {
		for _, only := range lim.parts {
			only.share = lim.forPools()
		}
		return
	}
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
	if leavesOneOut(total, claims) {
		return int(seconds % int64(len(claims)))
	}
	return 0
}

func leavesOneOut(total int, claims []Claim) bool {
	for i, share := range Divide(total, claims, 0) {
		if share == 0 && claims[i].Want > 0 {
			return true
		}
	}
	return false
}

// sumLocked is the arithmetic of a server that has been measured.
func (t *Tracker) sumLocked(s *server) Sum {
	sum := Sum{Ceiling: s.reading.Ceiling, Reserved: s.reading.Reserved, Headroom: t.cfg.ServerBudgetHeadroom}
	if t.fixedLocked() {
		sum.Headroom = 0
	}
	beforeOthers := sum.Left()
	for pid := range s.others {
		if s.lease.owners[pid] == 0 {
			sum.Others++
		}
	}
	if !t.leasesAtLocked(s) {
		return sum
	}
	switch budget, members := int(t.cfg.ServerBudget), len(s.lease.members); {
	case t.fixedLocked():
		sum.Headroom = min(joinHeadroom(budget), spareBeside(members, budget-len(s.lease.orphans)))
	case sum.Left() > 0:
		sum.Headroom = min(sum.Headroom+joinHeadroom(beforeOthers), spareBeside(members, sum.Ceiling-sum.Reserved-sum.Others))
	default:
		sum.Headroom += joinHeadroom(beforeOthers)
	}
	return sum
}

// totalLocked is what this process, or its whole fleet, may hold at a server.
func (t *Tracker) totalLocked(s *server) int {
	switch {
	case t.fixedLocked() && t.leasesAtLocked(s) && s.reading != nil:
		return max(0, int(t.cfg.ServerBudget)-t.sumLocked(s).Headroom-len(s.lease.orphans))
	case t.fixedLocked():
		return int(t.cfg.ServerBudget)
	case s.reading == nil:
		return Unlimited
	}
	return t.sumLocked(s).Left()
}

// resetLimitsLocked sizes the limit of the whole server, and drops the others. Its use is still to be counted.
func (t *Tracker) resetLimitsLocked(s *server, now time.Time) {
	s.limits = map[subject]*limit{}
	if t.offLocked() {
		return
	}
	whole := newLimit()
	whole.size, whole.borrowable = t.totalLocked(s), t.cfg.ServerBudgetHeadroom
	if s.reading != nil {
		whole.ceiling, whole.occupied = s.reading.Ceiling-s.reading.Reserved, len(s.others)
	}
	if t.fixedLocked() {
		whole.borrowable = 1
	} else if s.reading != nil {
		whole.others = t.sumLocked(s).Others
		whole.borrowable = min(whole.borrowable, max(0, whole.ceiling-whole.others))
	}
	s.addLimit(subject{}, whole, now)
}

// addLimitsLocked sizes the limits of a login's role and database, if they have any and this balance has not done so yet.
func (t *Tracker) addLimitsLocked(s *server, subjects [scopes]subject, now time.Time) {
	if t.offLocked() {
		return
	}
	for _, who := range subjects[oneRole:] {
		if len(s.connectionLimits[who.scope]) == 0 && len(s.refusals) == 0 || s.limits[who] != nil {
			continue
		}
		ceiling, limited := s.connectionLimits[who.scope][s.catalog[who].oid]
		_, refused := s.refusals[who]
		if limited {
			// Only a login can tell when a limit of 0 has been lifted.
			s.addLimit(who, t.connectionLimitLocked(s, who, max(1, ceiling)), now)
		} else if refused {
			s.addLimit(who, newLimit(), now)
		}
	}
}

// connectionLimitLocked is for a role or database. The members of a fleet that use it get equal parts.
func (t *Tracker) connectionLimitLocked(s *server, who subject, ceiling int) *limit {
	lim, members := newLimit(), map[uint32]bool{0: true}
	for pid := range s.othersOf(who) {
		lim.others++
		members[s.lease.owners[pid]] = true
	}
	lim.ceiling, lim.occupied = ceiling, lim.others
	lim.size = max(0, ceiling-lim.others)
	if t.leasesAtLocked(s) {
		const least = 2 // That is the monitor, and one backend to work with.
		lim.size = min(lim.size, max(least, (ceiling-joinHeadroom(ceiling))/len(members)))
	}
	return lim
}

func newLimit() *limit { return &limit{size: Unlimited, ceiling: Unlimited, parts: map[string]*part{}} }

// addLimit lowers the limit to what a refusal has shown.
func (s *server) addLimit(who subject, lim *limit, now time.Time) {
	r, refused := s.refusals[who]
	if refused && r.allows(now) < lim.size {
		lim.size, lim.borrowable = r.allows(now), 0
	}
	lim.room = lim.size
	s.limits[who] = lim
}
