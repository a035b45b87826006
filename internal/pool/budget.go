package pool

// A pool's quotas are the three of Limits, then the three of its budget.
const (
	fixedQuotas  = 3
	budgetQuotas = 3
)

const reasonBudget = "over the server's connection budget"

// SetBudget gives the maximum of each quota in Limits.Budget. Here 0 allows nothing. Until then they have none.
func (p *Pool) SetBudget(maxima [budgetQuotas]int) {
	p.manager.mu.Lock()
	defer p.manager.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, n := range maxima {
		p.quotas[fixedQuotas+i].max = min(n, unlimited)
	}
	p.squeezed = p.overBudget()
	p.wake()
}

func (p *Pool) overBudget() bool {
	for _, q := range p.quotas[fixedQuotas:] {
		if q.freeSoon() < 0 {
			return true
		}
	}
	return false
}

// Demand is how many connections the pool would use now if no quota held it back.
func (p *Pool) Demand() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.paused || p.closed {
		return p.active
	}
	return min(max(p.active+p.waiters.len(), p.minSize()), p.limits.Size+p.limits.ReserveSize, p.cap)
}
