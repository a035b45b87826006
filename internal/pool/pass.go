package pool

import "sync"

// throttledPerPass is how many of the pools that one quota holds back a pass looks at. Those whose waiters are the oldest
// come first, so the others could get nothing yet.
const throttledPerPass = 16

// wokenPools has the pools that have asked for a poll. Its lock comes after all others.
type wokenPools struct {
	mu    sync.Mutex
	pools []*Pool
}

func (w *wokenPools) add(p *Pool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pools = append(w.pools, p)
}

func (w *wokenPools) takeAll() []*Pool {
	w.mu.Lock()
	defer w.mu.Unlock()
	pools := w.pools
	w.pools = nil
	return pools
}

// pass polls the pools that are due, and returns when the next one is. It does not look at any other pool.
func (m *Manager) pass() Instant {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := Now()
	var demands []demand
	for _, p := range m.takeDueLocked(now) {
		d := p.pollLocked(now)
		if d.dials > 0 {
			demands = append(demands, d)
		}
	}
	m.allocation = allocateLocked(demands, m.allocation, now)
	m.contended.Store(len(m.allocation) > 0)
	return m.nextPassLocked(now)
}

// takeDueLocked takes the pools that are due out of every schedule, and lists each once. Its lock is Manager.mu.
func (m *Manager) takeDueLocked(now Instant) (due []*Pool) {
	for _, p := range m.woken.takeAll() {
		m.polls.put(&p.pollEntry, longAgo)
	}
	for _, queue := range m.throttled {
		for range min(throttledPerPass, len(queue.entries)) {
			m.polls.put(&queue.take().pollEntry, longAgo)
		}
	}
	for m.polls.earliest() <= now {
		p := m.polls.take()
		p.quotaEntry.leave()
		due = append(due, p)
	}
	return due
}

// nextPassLocked also drops the empty queues of quotas. Pools do not announce their idle backends, so the manager polls
// while a quota holds a waiter back. Its lock is Manager.mu.
func (m *Manager) nextPassLocked(now Instant) Instant {
	next := min(m.polls.earliest(), now+forever)
	for group, queue := range m.throttled {
		if queue.empty() {
			delete(m.throttled, group)
		} else if queue.earliest() != never {
			next = min(next, now+minPollInterval)
		}
	}
	return next
}
