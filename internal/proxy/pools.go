package proxy

import (
	"cmp"
	"maps"
	"slices"

	"pooler/internal/admin"
	"pooler/internal/pool"
)

// newPool needs p.mu.
func (p *Proxy) newPool(database string, dialer pool.Dialer) *pool.Pool {
	made := p.manager.NewPool(pool.Limits{}, dialer)
	if p.paused(database) {
		made.Pause()
	}
	if p.stopping != nil && *p.stopping == admin.ShutdownWaitForServers {
		made.Close()
	}
	return made
}

// groups yields the clients' pools, with their databases. The caller holds p.mu.
func (p *Proxy) groups(yield func(*database, *group) bool) {
	for _, db := range p.databases {
		for _, g := range db.groups {
			if !yield(db, g) {
				return
			}
		}
	}
}

// groupsOf lists the pools of one database, or of all for "".
func (p *Proxy) groupsOf(name string) []*group {
	p.mu.Lock()
	defer p.mu.Unlock()
	var groups []*group
	for _, db := range p.databases {
		if name == "" || name == db.name {
			groups = slices.AppendSeq(groups, maps.Values(db.groups))
		}
	}
	return groups
}

func (p *Proxy) sortedGroups() []*group {
	groups := p.groupsOf("")
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.database.name, b.database.name), cmp.Compare(a.user, b.user))
	})
	return groups
}

// pools yields every kind of pool, with the name of its database. The caller holds p.mu.
func (p *Proxy) pools(yield func(string, *pool.Pool) bool) {
	for _, db := range p.databases {
		for _, g := range db.groups {
			if !yield(db.name, g.pool) || g.seats != nil && !yield(db.name, g.seats) {
				return
			}
		}
	}
	for key, l := range p.lookups {
		if !yield(key.database, l.pool) {
			return
		}
	}
}

// poolsOf lists the pools of one database, or of all for "".
func (p *Proxy) poolsOf(name string) (pools []*pool.Pool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for database, found := range p.pools {
		if name == "" || name == database {
			pools = append(pools, found)
		}
	}
	return pools
}
