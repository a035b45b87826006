package queue

import "time"

const (
	// minOverload is the least time for which a wait must stay above its target.
	minOverload = 500 * time.Millisecond
	// A backlog may take recoveryFactor times as long to clear as the stall that left it, up to maxRecovery.
	recoveryFactor = 10
	maxRecovery    = time.Minute
)

// shedder tells an application's overload from a burst, and from the backlog that a stall has left.
type shedder struct {
	// overloaded is set while the newest waiters are served, and those above the target are shed.
	overloaded bool
	// announced is set once a waiter has been shed in this overload.
	announced bool
	shedAt    Instant

	// peak is the queue's greatest length since aboveSince. It is 0 while the wait is within the target.
	peak       int
	aboveSince Instant

	stalled      bool
	stalledSince Instant
	// backlog is the queue's length when the stall ended, and is excused until recoveredBy.
	backlog     int
	recoveredBy Instant
}

// noteStall is for a queue that waits for something other than its turn.
func (s *shedder) noteStall(length int, now Instant) {
	since := now
	if s.stalled {
		since = s.stalledSince
	}
	*s = shedder{stalled: true, stalledSince: since, backlog: length, recoveredBy: now + min(recoveryFactor*(now-since), maxRecovery)}
}

// judge takes the queue's length and its oldest wait.
func (s *shedder) judge(length int, wait, target time.Duration, now Instant) {
	interval := max(minOverload, 2*target)
	s.stalled = false
	switch {
	case s.overloaded && now-s.shedAt < interval:
		return
	case s.overloaded, wait <= target:
		*s = shedder{}
		return
	case s.peak == 0:
		s.aboveSince = now
	}
	s.peak = max(s.peak, length)
	if now-s.aboveSince < interval {
		return
	}
	draining := 10*length <= 9*s.peak
	recovering := now < s.recoveredBy && 2*length <= 3*s.backlog
	s.overloaded = !draining && !recovering
	s.shedAt, s.peak = now, 0
}
