package proxy

import (
	"pooler/internal/pool"
	"pooler/internal/proto"
)

// forgetUnused drops empty pools, and the databases that "*" has made and nobody uses.
func (p *Proxy) forgetUnused(now pool.Instant) {
	cfg := p.config()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.lookups {
		l.forgetIfEmpty()
	}
	for _, db := range p.databases {
		if db.forgettable() && passed(db.usedAt, cfg.AutodbIdleTimeout, now) {
			p.forget(db)
			continue
		}
		for _, g := range db.groups {
			if cfg.PoolIdleTimeout > 0 && !g.inUse(cfg, now) {
				p.log.Info("cleaning up idle pool", g.fields()...)
				db.dropGroup(g)
				g.close()
			}
		}
	}
}

// inUse needs Proxy.mu.
func (g *group) inUse(cfg *generation, now pool.Instant) bool {
	if g.clients > 0 || g.pool.Snapshot() != (pool.Snapshot{}) || cfg.Pool(g.database.entry, g.user).MinSize > 0 {
		g.usedAt = now
	}
	return !passed(g.usedAt, cfg.PoolIdleTimeout, now)
}

// makeRoomFor bounds the databases that "*" makes, by forgetting the one that has been unused longest. It needs p.mu.
func (p *Proxy) makeRoomFor(name string) error {
	const maxAutoDatabases = 10_000
	if p.databases[name] != nil || len(p.databases) < len(p.config().Databases)+maxAutoDatabases {
		return nil
	}
	var oldest *database
	for _, db := range p.databases {
		if db.forgettable() && (oldest == nil || db.usedAt < oldest.usedAt) {
			oldest = db
		}
	}
	if oldest == nil {
		return proto.Fatalf(proto.ConfigurationLimit, `at most %d databases can be in use through "*"`, maxAutoDatabases)
	}
	p.forget(oldest)
	return nil
}

// forgettable needs Proxy.mu, as forget does.
func (db *database) forgettable() bool {
	return db.entry.Auto && db.clients == 0 && db.pause == nil && !db.disabled
}

func (p *Proxy) forget(db *database) {
	delete(p.databases, db.name)
	for _, g := range db.groups {
		g.close()
	}
}

// dropGroup forgets a pool, which the caller closes, and keeps its statistics. The caller holds p.mu.
func (db *database) dropGroup(g *group) {
	db.retired.Add(g.counted())
	delete(db.groups, g.user)
	clear(db.routes)
}
