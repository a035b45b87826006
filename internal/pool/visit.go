package pool

import "time"

const (
	// pollInterval is the manager's pace where the hot path cannot afford to tell
	// it of a change: quota that may come free, and very short timeouts.
	pollInterval = 10 * time.Millisecond
	// sweepInterval is the precision of Lifetime and IdleTimeout for idle connections.
	sweepInterval = 250 * time.Millisecond
)

// visit applies the pool's timeouts, sets its next visit and returns the dials
// that it wants. A finished pool is closed and empty, and has left its quotas.
// The caller holds Manager.mu.
func (p *Pool) visit(now Instant) (d demand, finished bool) {
	p.mu.Lock()
	defer p.unlock()
	if p.closed && p.total() == 0 {
		for _, q := range p.quotas {
			p.leave(q.group)
		}
		return demand{}, true
	}
	for now-p.waiters.oldestSince(now) >= p.limits.WaitTimeout {
		p.refuseOldest(&WaitTimeout{Waited: now - p.waiters.oldestSince(now), LastDialError: p.backoff.err})
	}
	p.squeezed = p.overBudget()
	p.sweep(now)
	if p.backoff.retryAt <= now {
		p.backoff.retryAt = longAgo // Wait's clock may be behind ours
	}
	p.lacksQuota, p.throttled = false, false
	p.due.Store(int64(p.nextVisit(now)))

	d = demand{pool: p, dials: p.dialsWanted(now), since: never, has: p.live() + p.dialing}
	if uncovered := p.waiters.len() - p.dialing; uncovered > 0 {
		d.urgent, d.since = min(uncovered, d.dials), p.waiters.oldestSince(now)
	}
	return d, false
}

// sweep retires the idle connections that should go, least recently used first.
func (p *Pool) sweep(now Instant) {
	for n := p.idle.oldest; n != nil; {
		s := n.item
		n = n.newer
		switch reason := p.unwanted(s); {
		case reason != "":
			p.retire(s, reason)
		case p.limits.Lifetime > 0 && now-s.born >= p.limits.Lifetime: // at zero, it has yet to be used
			p.retire(s, reasonLifetime)
		case now-s.idleSince >= p.limits.IdleTimeout && p.live() > p.minSize():
			p.retire(s, reasonIdle)
		}
	}
}

// nextVisit plans as if a waiter came right now to an empty queue. No real one
// can have an earlier deadline, which is why Wait needs no timer.
func (p *Pool) nextVisit(now Instant) Instant {
	since := p.waiters.oldestSince(now)
	next := min(since+p.limits.WaitTimeout, now+p.limits.ReserveTimeout)
	for _, at := range [...]Instant{since + p.limits.ReserveTimeout, p.backoff.retryAt, p.backoff.warmAt} {
		if at > now {
			next = min(next, at)
		}
	}
	if p.live() > 0 {
		// Rounded so that all pools share one wake-up.
		next = min(next, (now + sweepInterval).Round(sweepInterval))
	}
	return max(next, now+pollInterval)
}

// throttle notes that a quota holds the pool back. Siblings do not announce
// their idle connections, so a pool with waiters polls for them.
func (p *Pool) throttle(urgent bool, now Instant) {
	p.lacksQuota = true
	if !urgent {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.throttled = true
	p.due.Store(min(p.due.Load(), int64(now+pollInterval)))
}
