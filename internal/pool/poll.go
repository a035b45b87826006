package pool

import "time"

const (
	// minPollInterval is the manager's pace where the hot path cannot afford to tell
	// it of a change: quota that may come free, and very short timeouts.
	minPollInterval = 10 * time.Millisecond
	// idleCheckInterval is the precision of Lifetime and IdleTimeout for idle backends.
	idleCheckInterval = 250 * time.Millisecond
)

// pollLocked applies the pool's timeouts, plans its next poll and returns the dials that it wants. A finished pool is
// closed and empty, and has left its quotas. Its lock is Manager.mu.
func (p *Pool) pollLocked(now Instant) (d demand, finished bool) {
	p.mu.Lock()
	defer p.unlockAndRetire()
	if p.closed && p.totalLocked() == 0 {
		for _, q := range p.quotas {
			p.leaveQuotaLocked(q.quotaGroup)
		}
		return demand{}, true
	}
	for now-p.waiters.oldestSince(now) >= p.limits.WaitTimeout {
		p.refuseOldestLocked(&WaitTimeout{Waited: now - p.waiters.oldestSince(now), LastDialError: p.backoff.err})
	}
	p.budgetExceeded = p.overBudgetLocked()
	p.retireIdleLocked(now)
	if p.backoff.retryAt <= now {
		p.backoff.retryAt = longAgo // Wait's clock may be behind ours.
	}
	p.lacksQuota, p.throttled = false, false
	p.nextPoll.Store(int64(p.nextPollLocked(now)))

	d = demand{pool: p, dials: p.dialsWantedLocked(now), since: never, backends: p.liveLocked() + p.dialing}
	if uncovered := p.waiters.len() - p.dialing; uncovered > 0 {
		d.forWaiters, d.since = min(uncovered, d.dials), p.waiters.oldestSince(now)
	}
	return d, false
}

// retireIdleLocked retires the idle backends that should go, least recently used first.
func (p *Pool) retireIdleLocked(now Instant) {
	for n := p.idle.oldest; n != nil; {
		s := n.item
		n = n.newer
		switch reason := p.closeReasonLocked(s); {
		case reason != "":
			p.retireLocked(s, reason)
		case p.limits.Lifetime > 0 && now-s.connectedAt >= p.limits.Lifetime: // At zero, the backend has yet to be used.
			p.retireLocked(s, reasonLifetime)
		case now-s.idleSince >= p.limits.IdleTimeout && p.liveLocked() > p.minSizeLocked():
			p.retireLocked(s, reasonIdle)
		}
	}
}

// nextPollLocked plans as if a waiter came right now to an empty queue. No real one
// can have an earlier deadline, which is why Wait needs no timer.
func (p *Pool) nextPollLocked(now Instant) Instant {
	since := p.waiters.oldestSince(now)
	next := min(since+p.limits.WaitTimeout, now+p.limits.ReserveTimeout)
	for _, at := range [...]Instant{since + p.limits.ReserveTimeout, p.backoff.retryAt, p.backoff.minSizeRetryAt} {
		if at > now {
			next = min(next, at)
		}
	}
	if p.liveLocked() > 0 {
		// Rounding lets all pools share one wake-up.
		next = min(next, (now + idleCheckInterval).Round(idleCheckInterval))
	}
	return max(next, now+minPollInterval)
}

// throttleLocked notes that a quota holds the pool back. Other pools do not announce their idle backends, so a pool with
// waiters polls for them. Its lock is Manager.mu.
func (p *Pool) throttleLocked(forWaiters bool, now Instant) {
	p.lacksQuota = true
	if !forWaiters {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.throttled = true
	p.nextPoll.Store(min(p.nextPoll.Load(), int64(now+minPollInterval)))
}
