package pool

import (
	"cmp"
	"time"
)

const (
	// minPollInterval is the manager's pace where the hot path cannot afford to tell
	// it of a change: quota that may come free, and very short timeouts.
	minPollInterval = 10 * time.Millisecond
	// throttledPollInterval is the pace for a pool that is far back in a quota's queue. Its maximum may be above that of
	// the pools before it.
	throttledPollInterval = time.Second
	// idleCheckInterval is the precision of Lifetime and IdleTimeout for idle backends.
	idleCheckInterval = 250 * time.Millisecond
)

// pollLocked applies the pool's timeouts, plans its next poll and returns the dials that it wants. Its lock is Manager.mu.
func (p *Pool) pollLocked(now Instant) demand {
	m := p.manager
	m.pollCount++
	p.mu.Lock()
	defer p.unlockAndRetire()
	if p.totalLocked() == 0 && p.connectedNode.item != nil {
		m.connected.remove(&p.connectedNode)
	}
	if p.closed && p.totalLocked() == 0 {
		p.finishLocked()
		return demand{}
	}
	expiresAt := p.expireLocked(now)
	p.endNeedlessRefusalLocked()
	p.budgetExceeded = p.overBudgetLocked()
	p.retireIdleLocked(now)
	if p.backoff.retryAt <= now {
		p.backoff.retryAt = longAgo // Wait's clock may be behind ours.
	}
	p.throttled = false
	p.planPollLocked(p.nextPollLocked(expiresAt, now))
	if p.waiters.Len() > 0 || p.totalLocked() > 0 || p.demandLocked() > 0 {
		for _, notify := range p.onDemand {
			notify()
		}
	}

	d := demand{pool: p, dials: p.dialsWantedLocked(now), since: never, backends: p.liveLocked() + p.dialing}
	if uncovered := p.shortfallLocked() - p.dialing; uncovered > 0 && p.waiters.Len() > 0 {
		d.forWaiters, d.since = min(uncovered, d.dials), p.waiters.OldestSince(now)
	}
	if d.forWaiters == 0 && d.dials > 0 && p.retriesPasswordLocked() {
		d.forWaiters, d.since = 1, p.password.checkSince
	}
	return d
}

// finishLocked makes the manager let go of a pool that is closed and empty. It needs both Manager.mu and Pool.mu.
func (p *Pool) finishLocked() {
	if p.finished {
		return
	}
	p.finished = true
	for _, q := range p.quotas {
		p.leaveQuotaLocked(q.quotaGroup)
	}
	delete(p.manager.pools, p)
}

// planPollLocked needs both Manager.mu and Pool.mu.
func (p *Pool) planPollLocked(at Instant) {
	p.nextPoll = at
	if at != never {
		p.manager.polls.put(&p.pollEntry, at)
	}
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
			p.retireUnlessNeededLocked(s, reasonLifetime, now)
		case now-s.idleSince >= p.limits.IdleTimeout && p.liveLocked() > p.minSizeLocked() && p.idle.len > p.waiters.KeptFree():
			p.retireUnlessNeededLocked(s, reasonIdle, now)
		}
	}
}

func (p *Pool) retireUnlessNeededLocked(s *Slot, reason string, now Instant) {
	if !p.mustKeepLocked(s.idleSince, now) {
		p.retireLocked(s, reason)
	}
}

// nextPollLocked plans as if a waiter came right now to an empty queue. No real one
// can have an earlier deadline, which is why Wait needs no timer. An unused pool is not polled until a waiter wakes it.
func (p *Pool) nextPollLocked(expiresAt, now Instant) Instant {
	next, reserveAt := never, never
	if p.waiters.Len() > 0 || p.totalLocked() > 0 {
		next = min(expiresAt, now+cmp.Or(p.waiters.ShortestTimeout(), forever), now+p.limits.ReserveTimeout)
		reserveAt = p.waiters.OldestSince(now) + p.limits.ReserveTimeout
	}
	// A target is short, so a quiet pool leaves it to its next waiter to wake the manager.
	if target := p.waiters.ShortestTarget(); target > 0 && now-p.lastOffer < idleCheckInterval {
		next = min(next, now+target)
	}
	for _, at := range [...]Instant{reserveAt, p.backoff.retryAt, p.backoff.minSizeRetryAt} {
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

// throttleLocked queues the pool at a quota that holds it back. since is never unless that keeps a waiter waiting. Its lock
// is Manager.mu.
func (p *Pool) throttleLocked(group *quotaGroup, since, now Instant) {
	m := p.manager
	if m.throttled[group] == nil {
		m.throttled[group] = new(schedule)
	}
	m.throttled[group].put(&p.quotaEntry, since)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.throttled = since != never
	if p.nextPoll > now+throttledPollInterval {
		p.planPollLocked(now + throttledPollInterval)
	}
}
