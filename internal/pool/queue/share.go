package queue

import (
	"cmp"
	"slices"
	"time"
)

const (
	// maxDebt bounds how far an application's backend time may run ahead of the others'.
	maxDebt = 30 * time.Second
	// longestHold bounds the holds that count towards the mean, since a pin may last for days.
	longestHold = 10 * time.Second

	// An application is starving if it has got nothing for minStarvation, and for starvationHolds of its own holds.
	minStarvation   = time.Second
	starvationHolds = 8
	// turnsPerRescue leaves the other turns to the shares, even if every application is starving.
	turnsPerRescue = 8
)

// contention is a time in which each backend that comes free finds a waiter.
type contention struct {
	ongoing bool
	since   Instant
	// level is the most that an application had used when it was chosen. Nobody who waits is far below it.
	level float64
	// turns counts the choices since one went to a starving application.
	turns int
}

func (c *contention) begin(now Instant) {
	if !c.ongoing {
		*c = contention{ongoing: true, since: now}
	}
}

// share is what an application has had during the present contention.
type share struct {
	// used is in seconds of backend time for each unit of weight, up to updatedAt.
	used      float64
	updatedAt Instant
	meanHold  time.Duration
}

// catchUp takes away the credit of an application that has not asked for its share.
func (s *share) catchUp(level float64) { s.used = max(s.used, level) }

func (s *share) noteHold(took time.Duration) {
	const memory = 8
	s.meanHold += (min(took, longestHold) - s.meanHold) / memory
}

// charge adds the time of the application's holders up to now.
func (q *Queue) charge(a *application) {
	s, running := &a.share, float64(a.running)
	if s.updatedAt == q.now && s.updatedAt > q.contention.since {
		return
	}
	a.usage.total.BackendTime += running * (q.now - s.updatedAt).Seconds()
	if s.updatedAt <= q.contention.since {
		s.used, s.updatedAt = 0, q.contention.since
	}
	s.used += running * (q.now - s.updatedAt).Seconds() / a.weight()
	s.used = min(s.used, q.contention.level+maxDebt.Seconds()/a.weight())
	s.updatedAt = q.now
}

// expected adds what its running transactions are likely to use yet. Without that, an application of slow transactions
// would take every backend before its time caught up with it.
func (a *application) expected() float64 {
	return a.share.used + float64(a.running)*a.share.meanHold.Seconds()/a.weight()
}

func (a *application) goesBefore(b *application) bool {
	if mine, theirs := a.expected(), b.expected(); mine != theirs && !a.policy.FIFO {
		return mine < theirs
	}
	return a.waiting.oldest.since < b.waiting.oldest.since
}

// mayRun reports whether the application may have one of so many free backends.
func (q *Queue) mayRun(a *application, free int) bool {
	return a.running < a.max() && (a.unusedReserve() > 0 || q.hasUnreserved(free))
}

// hasUnreserved leaves one backend to those with no reservation, even in a pool that has been held below its size.
func (q *Queue) hasUnreserved(free int) bool { return free > q.unusedReserve || q.beyondReserve == 0 }

// choose returns the application whose turn it is, or nil.
func (q *Queue) choose(free int) *application {
	q.contention.turns++
	if a := q.takeStarving(free); a != nil {
		q.contention.turns = 0
		return a
	}
	var best *application
	for _, a := range q.reserving {
		if a.unusedReserve() > 0 && a.waiting.len > 0 {
			best = q.firstOf(best, a)
		}
	}
	if best != nil || !q.hasUnreserved(free) {
		return best
	}
	for _, a := range q.candidates.running {
		best = q.firstOf(best, a)
	}
	if len(q.candidates.resting) > 0 {
		best = q.firstOf(best, q.candidates.resting[0])
	}
	if best != nil {
		q.contention.level = max(q.contention.level, best.share.used)
	}
	return best
}

func (q *Queue) firstOf(best, a *application) *application {
	if a.running > 0 {
		q.charge(a)
	}
	if best == nil || a.goesBefore(best) {
		return a
	}
	return best
}

// isStarving reports whether its share has left it waiting for long. Pins alone may use that share up.
func (a *application) isStarving(now Instant) bool {
	return a.listedIn != nil && now-a.servedAt >= max(minStarvation, starvationHolds*a.share.meanHold)
}

// findStarving lists those to serve out of turn, with the longest starved last.
func (q *Queue) findStarving() {
	q.starving = q.starving[:0]
	for _, a := range q.applications {
		if a.isStarving(q.now) {
			q.starving = append(q.starving, a)
		}
	}
	slices.SortFunc(q.starving, func(a, b *application) int { return cmp.Compare(b.servedAt, a.servedAt) })
}

// takeStarving returns an application that is to be served out of turn now, or nil.
func (q *Queue) takeStarving(free int) *application {
	for len(q.starving) > 0 && q.contention.turns >= turnsPerRescue && q.hasUnreserved(free) {
		last := len(q.starving) - 1
		a := q.starving[last]
		q.starving = q.starving[:last]
		if a.isStarving(q.now) {
			return a
		}
	}
	return nil
}
