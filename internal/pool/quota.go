package pool

import "sync/atomic"

// These kinds of quota index Pool.quotas. Those of Limits.Budget follow them.
const (
	databaseQuota = iota
	userQuota
	twinQuota
	fixedQuotas
	budgetQuotas = 3
)

type quotaKey struct {
	kind int
	name string
}

// group is the pools that share one quota. Its counts are atomic so that pools
// need no common lock: anyone may lower them, but only the holder of Manager.mu
// raises them.
type group struct {
	key     quotaKey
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
	p.join(databaseQuota, p.limits.Database)
	p.join(userQuota, p.limits.User)
	p.join(twinQuota, p.limits.Twin)
	for i, name := range p.limits.Budget {
		quota := Quota{name, unlimited}
		if q := p.quotas[fixedQuotas+i]; q.group != nil {
			quota.Max = q.max
		}
		p.join(fixedQuotas+i, quota)
	}
}

// join puts the pool in one quota. It needs both Manager.mu and Pool.mu.
func (p *Pool) join(kind int, quota Quota) {
	q, key := &p.quotas[kind], quotaKey{kind, quota.Name}
	q.max = quota.Max
	if q.group != nil {
		if q.key == key {
			return
		}
		p.leave(q.group)
	}
	q.group = p.manager.groups[key]
	if q.group == nil {
		q.group = &group{key: key, members: map[*Pool]struct{}{}}
		p.manager.groups[key] = q.group
	}
	q.members[p] = struct{}{}
	q.add(p.total(), p.total()-p.closing)
}

// leave takes the pool out of one quota. It needs both Manager.mu and Pool.mu.
func (p *Pool) leave(g *group) {
	g.add(-p.total(), p.closing-p.total())
	delete(g.members, p)
	if len(g.members) == 0 {
		delete(p.manager.groups, g.key)
	}
}
