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

// quotaGroup is the pools that share one quota. Its counts are atomic so that pools
// need no common lock: anyone may lower them, but only the holder of Manager.mu
// raises them.
type quotaGroup struct {
	key     quotaKey
	members map[*Pool]struct{} // Manager.mu guards the members.

	total     atomic.Int64 // total counts the members' backends and dials.
	unretired atomic.Int64 // unretired leaves out those that are closing.
	pins      atomic.Int64 // pins counts the members' pins. Each raises it under its own lock.
	claim     atomic.Pointer[claim]
}

// membership is a pool's place in a group.
type membership struct {
	*quotaGroup
	max int
}

// free is the room for new backends now.
func (q membership) free() int { return q.max - int(q.total.Load()) }

// freeSoon is the room once retired backends have closed.
func (q membership) freeSoon() int { return q.max - int(q.unretired.Load()) }

func (g *quotaGroup) add(total, unretired int) {
	g.total.Add(int64(total))
	g.unretired.Add(int64(unretired))
}

func (p *Pool) chargeLocked(total, unretired int) {
	for _, q := range p.quotas {
		q.add(total, unretired)
	}
}

// joinQuotasLocked moves the pool and its backends to the quotas that its limits name. It needs both Manager.mu and
// Pool.mu.
func (p *Pool) joinQuotasLocked() {
	p.joinQuotaLocked(databaseQuota, p.limits.Database)
	p.joinQuotaLocked(userQuota, p.limits.User)
	p.joinQuotaLocked(twinQuota, p.limits.Twin)
	for i, name := range p.limits.Budget {
		quota := Quota{name, unlimited}
		if q := p.quotas[fixedQuotas+i]; q.quotaGroup != nil {
			quota.Max = q.max
		}
		p.joinQuotaLocked(fixedQuotas+i, quota)
	}
}

// joinQuotaLocked puts the pool in one quota. It needs both Manager.mu and Pool.mu.
func (p *Pool) joinQuotaLocked(kind int, quota Quota) {
	q, key := &p.quotas[kind], quotaKey{kind, quota.Name}
	q.max = quota.Max
	if q.quotaGroup != nil {
		if q.key == key {
			return
		}
		p.leaveQuotaLocked(q.quotaGroup)
	}
	q.quotaGroup = p.manager.groups[key]
	if q.quotaGroup == nil {
		q.quotaGroup = &quotaGroup{key: key, members: map[*Pool]struct{}{}}
		p.manager.groups[key] = q.quotaGroup
	}
	q.members[p] = struct{}{}
	q.add(p.totalLocked(), p.totalLocked()-p.closing)
	q.pins.Add(int64(p.pins.held))
}

// leaveQuotaLocked takes the pool out of one quota. It needs both Manager.mu and Pool.mu.
func (p *Pool) leaveQuotaLocked(g *quotaGroup) {
	g.add(-p.totalLocked(), p.closing-p.totalLocked())
	g.pins.Add(-int64(p.pins.held))
	delete(g.members, p)
	if len(g.members) == 0 {
		delete(p.manager.groups, g.key)
	}
}

// TakeSparePlace counts a connection from outside the pool against the quotas of its database and user, until release is
// called. It takes nothing from any pool, so it reports false if either quota is full.
func (p *Pool) TakeSparePlace() (release func(), ok bool) {
	p.manager.mu.Lock()
	defer p.manager.mu.Unlock()
	database, user := p.quotas[databaseQuota], p.quotas[userQuota]
	if database.free() <= 0 || user.free() <= 0 {
		return nil, false
	}
	database.add(1, 1)
	user.add(1, 1)
	return func() {
		database.add(-1, -1)
		user.add(-1, -1)
	}, true
}
