package queue

import (
	"math"
	"time"
)

// sheddingInterval is how often the waits are compared with their targets.
const sheddingInterval = 10 * time.Millisecond

// Expiry says why a waiter gets no backend.
type Expiry struct {
	Application string
	Rule        Rule
	Waited      time.Duration
	// AtMax is set if the application holds all the backends that its rule allows.
	AtMax bool
	// Shed is set for overload, and First for the first waiter that is shed in one. Otherwise the wait has timed out.
	Shed, First bool
}

// Expire takes out the tickets that have waited too long, and returns when it is next due for those that are left.
// stalled says that the pool is paused or cannot reach its server, which is no reason to shed.
func (q *Queue) Expire(now Instant, stalled bool, refuse func(*Ticket, Expiry)) (next Instant) {
	q.setTime(now)
	q.advanceWindow()
	next = math.MaxInt64
	if q.arrivals.len == 0 && q.shortestTarget == 0 {
		return next
	}
	q.findStarving()
	for _, a := range q.applications {
		timeout := a.rule.WaitTimeout
		for timeout > 0 && a.waiting.len > 0 && a.oldestWait(q.now) >= timeout {
			refuse(q.expire(a.waiting.oldest))
		}
		q.shed(a, stalled, refuse)
		if a.waiting.len > 0 && timeout > 0 {
			next = min(next, a.waiting.oldest.since+timeout)
		}
		if a.waiting.len > 0 && a.rule.DelayTarget > 0 {
			next = min(next, q.now+sheddingInterval)
		}
	}
	return next
}

// ShortestTimeout is the least WaitTimeout of any application, or 0 if there is none.
func (q *Queue) ShortestTimeout() time.Duration { return q.shortestTimeout }

// ShortestTarget is the least DelayTarget of any application, or 0 if there is none.
func (q *Queue) ShortestTarget() time.Duration { return q.shortestTarget }

// Deadline is when Expire is first due for a queued ticket. It reports false for never.
func (t *Ticket) Deadline() (Instant, bool) {
	rule := &t.application.rule
	patience := shorter(rule.WaitTimeout, rule.DelayTarget)
	return t.since + patience, patience > 0
}

func (a *application) oldestWait(now Instant) time.Duration {
	if a.waiting.len == 0 {
		return 0
	}
	return now - a.waiting.oldest.since
}

func (q *Queue) expire(t *Ticket) (*Ticket, Expiry) {
	a := t.application
	q.Remove(t)
	return t, Expiry{Application: a.name, Rule: a.rule, Waited: q.now - t.since, AtMax: a.running >= a.max()}
}

func (q *Queue) shed(a *application, stalled bool, refuse func(*Ticket, Expiry)) {
	s, target := &a.shedder, a.rule.DelayTarget
	switch {
	case target == 0:
		*s = shedder{}
	case stalled:
		s.noteStall(a.waiting.len, q.now)
	default:
		s.judge(a.waiting.len, a.oldestWait(q.now), target, q.now)
	}
	for t := a.waiting.oldest; s.overloaded && t != nil && q.now-t.since > target; {
		stale := t
		t = t.links[inApplication].newer
		if stale.NeverShed {
			continue
		}
		_, why := q.expire(stale)
		why.Shed, why.First = true, !s.announced
		s.announced, s.shedAt = true, q.now
		a.usage.total.Shed++
		refuse(stale, why)
	}
}
