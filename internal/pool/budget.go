package pool

import "slices"

// SetBudget gives the maximum of each quota in Limits.Budget. Here 0 allows nothing. Until then they have none.
func (p *Pool) SetBudget(maxima [budgetQuotas]int) {
	p.manager.mu.Lock()
	defer p.manager.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, n := range maxima {
		p.quotas[fixedQuotas+i].max = min(n, unlimited)
	}
	p.budgetExceeded = p.overBudgetLocked()
	p.wakeLocked()
}

func (p *Pool) overBudgetLocked() bool {
	return slices.ContainsFunc(p.quotas[fixedQuotas:], func(q membership) bool { return q.freeSoon() < 0 })
}

// Demand is how many backends the pool would use now if no quota held it back.
func (p *Pool) Demand() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.demandLocked()
}

// OnDemand has notify called soon after a pool with no backend has come to want or have one, and at other times too. notify runs
// under the pool's locks, so it must not block or call this package.
func (p *Pool) OnDemand(notify func()) {
	p.manager.mu.Lock()
	defer p.manager.mu.Unlock()
	p.onDemand = append(p.onDemand, notify)
}

func (p *Pool) demandLocked() int {
	if p.paused || p.closed {
		return p.active
	}
	return min(max(p.active+p.waiters.Wanted(), p.minSizeLocked(), p.pinDemandLocked()), p.limits.Size+p.limits.ReserveSize, p.cap)
}
