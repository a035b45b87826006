package pool

import "sync/atomic"

// group is the pools that share one quota. Its counts are atomic so that pools
// need no common lock: anyone may lower them, but only the holder of Manager.mu
// raises them.
type group struct {
	name    string
	index   map[string]*group  // where it is listed; guarded by Manager.mu
	members map[*Pool]struct{} // guarded by Manager.mu

	total atomic.Int64 // connections and dials
	kept  atomic.Int64 // those that have not been retired
	claim atomic.Pointer[claim]
}

// membership is a pool's place in a group.
type membership struct {
	*group
	max int
}

// free is the room for new connections now.
func (q membership) free() int { return q.max - int(q.total.Load()) }

// freeSoon is the room once retired connections have closed.
func (q membership) freeSoon() int { return q.max - int(q.kept.Load()) }

func (g *group) add(total, kept int) {
	g.total.Add(int64(total))
	g.kept.Add(int64(kept))
}

func (p *Pool) charge(total, kept int) {
	for _, q := range p.quotas {
		q.add(total, kept)
	}
}

// joinQuotas moves the pool and its connections to the quotas that its limits
// name. The caller holds Manager.mu and mu.
func (p *Pool) joinQuotas() {
	p.join(&p.quotas[0], p.manager.databases, p.limits.Database)
	p.join(&p.quotas[1], p.manager.users, p.limits.User)
	p.join(&p.quotas[2], p.manager.twins, p.limits.Twin)
	for i, name := range p.limits.Budget {
		q := &p.quotas[fixedQuotas+i]
		if q.group == nil {
			q.max = unlimited
		}
		p.join(q, p.manager.budgets[i], Quota{name, q.max})
	}
}

func (p *Pool) join(q *membership, index map[string]*group, quota Quota) {
	q.max = quota.Max
	if q.group != nil {
		if q.name == quota.Name {
			return
		}
		p.leave(q.group)
	}
	g := index[quota.Name]
	if g == nil {
		g = &group{name: quota.Name, index: index, members: map[*Pool]struct{}{}}
		index[quota.Name] = g
	}
	g.members[p] = struct{}{}
	g.add(p.total(), p.total()-p.closing)
	q.group = g
}

func (p *Pool) leaveQuotas() {
	for _, q := range p.quotas {
		p.leave(q.group)
	}
}

func (p *Pool) leave(g *group) {
	g.add(-p.total(), p.closing-p.total())
	delete(g.members, p)
	if len(g.members) == 0 {
		delete(g.index, g.name)
	}
}
