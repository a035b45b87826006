package pool

// Capacity is how many backends the pool can have now, if the pools that share its quotas make way: the least of its size,
// its cap and its quotas, the budget included. The reserve is left out. It follows the budget, so it may be 0 for a while.
func (p *Pool) Capacity() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := min(p.limits.Size, p.cap)
	for _, q := range p.quotas {
		n = min(n, q.max)
	}
	return n
}
