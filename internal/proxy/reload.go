package proxy

import (
	"errors"

	"go.uber.org/zap"

	"pooler/internal/proto"
)

// Reload reads the configuration again, and applies it whole or not at all.
func (p *Proxy) Reload() error {
	p.reloadMu.Lock()
	defer p.reloadMu.Unlock()
	cfg, err := p.config().Reload()
	var next *generation
	if err == nil {
		next, err = newGeneration(cfg, p.keyring, p.pacer.Wait)
	}
	if fault, ok := errors.AsType[tlsError](err); ok {
		fault.logTo(p.log)
	}
	if err != nil {
		p.log.Error("reload failed, nothing changed", zap.Error(err))
		return err
	}
	p.adopt(next)
	p.onReload(cfg)
	p.log.Info("configuration reloaded", zap.Int("databases", len(cfg.Databases)))
	return nil
}

// Set changes one setting until the next reload. TLS settings come one at a time, so they wait until they fit together.
func (p *Proxy) Set(name, value string) (warning string, err error) {
	p.reloadMu.Lock()
	defer p.reloadMu.Unlock()
	old := p.config()
	cfg, err := old.With(name, value)
	if err != nil {
		return "", err
	}
	next, err := newGeneration(cfg, p.keyring, p.pacer.Wait)
	if fault, ok := errors.AsType[tlsError](err); ok {
		fault.logTo(p.log)
		warning = err.Error() + "; the earlier TLS settings stay in use"
		next.clientTLS, next.serverTLS = old.clientTLS, old.serverTLS
	} else if err != nil {
		return "", err
	}
	p.adopt(next)
	p.onReload(cfg)
	return warning, nil
}

// adopt puts a configuration in force.
func (p *Proxy) adopt(cfg *generation) {
	for _, warning := range cfg.auth.Warnings() {
		p.log.Warn(warning)
	}
	var obsolete []*group
	p.mu.Lock()
	p.current.Store(cfg)
	p.configureClusters(cfg)
	p.configurePeers(cfg)
	for key, l := range p.lookups {
		if entry, ok := cfg.Database(key.database); ok {
			l.configure(cfg, entry)
		} else {
			l.close()
			delete(p.lookups, key)
		}
	}
	for _, db := range p.databases {
		obsolete = append(obsolete, p.reconfigure(db)...)
	}
	for name, entry := range cfg.Databases {
		if name == "*" {
			continue
		}
		// With a forced user, min_pool_size applies before any client comes.
		p.databaseFor(name)
		if entry.User != "" && cfg.Pool(entry, entry.User).MinSize > 0 {
			p.routeFor(name, entry.User)
		}
	}
	p.joinFleet(cfg)
	p.ledger.Configure(cfg.Config)
	p.mu.Unlock()
	for _, c := range p.allClients() {
		c.act(c.reroute)
	}
	for _, g := range obsolete {
		g.close()
	}
	p.retireUnwanted()
}

// reconfigure returns the groups that the configuration no longer has. The caller holds p.mu.
func (p *Proxy) reconfigure(db *database) (obsolete []*group) {
	entry, exists := p.config().Database(db.name)
	if exists {
		if db.entry.DBName != entry.DBName {
			db.dropListeners("the database's configuration changed")
		}
		db.entry = entry
	} else {
		delete(p.databases, db.name)
	}
	clear(db.routes)
	for _, g := range db.groups {
		if exists && (entry.User == "" || entry.User == g.user) {
			g.configure(p.config())
			continue
		}
		db.dropGroup(g)
		obsolete = append(obsolete, g)
	}
	return obsolete
}

// reroute moves the client to the configuration in force.
func (c *client) reroute(t *turn) {
	if c.reason != "" {
		return
	}
	p, old := c.proxy, c.route
	p.mu.Lock()
	r := p.routeFor(old.group.database.name, old.user)
	if r != nil && r.group != old.group {
		old.group.addClients(-1)
		r.group.addClients(1)
	}
	p.mu.Unlock()
	if r == nil {
		c.fail(proto.Fatalf(proto.AdminShutdown, "database removed from the configuration"), t)
		return
	}
	c.route = r
	c.session.Configure(&r.options)
}
