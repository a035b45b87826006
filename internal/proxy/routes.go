package proxy

import (
	"time"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/notify"
	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/session"
	"pooler/internal/stats"
)

// database is a name that clients may ask for. Proxy.mu guards all but name and hub.
type database struct {
	name    string
	hub     *notify.Hub
	hubID   uint64 // of its row in SHOW SERVERS
	entry   *config.Database
	groups  map[string]*group // by server user
	routes  map[string]*route // by client user
	pause   *pause
	clients int
	usedAt  pool.Instant // when a client last came or left
	retired stats.Totals // of groups that are gone
	window  stats.Window
}

// route is what one configuration says about one user's clients of one database. It is immutable.
type route struct {
	config   *generation
	group    *group
	user     string
	options  session.Options
	timeouts config.Client
}

// databaseFor returns nil for a name that is not configured. The caller holds p.mu, as for routeFor.
func (p *Proxy) databaseFor(name string) *database {
	if db := p.databases[name]; db != nil {
		return db
	}
	entry, ok := p.config().Database(name)
	if !ok {
		return nil
	}
	db := &database{
		name: name, hub: notify.NewHub(), hubID: p.lastID.Add(1), entry: entry,
		groups: map[string]*group{}, routes: map[string]*route{}, usedAt: pool.Now(), window: stats.NewWindow(time.Now()),
	}
	p.databases[name] = db
	return db
}

func (p *Proxy) routeFor(databaseName, user string) *route {
	db := p.databaseFor(databaseName)
	if db == nil {
		return nil
	}
	if r := db.routes[user]; r != nil {
		return r
	}
	cfg := p.config()
	resolved := cfg.Pool(db.entry, user)
	g := db.groups[resolved.User]
	if g == nil {
		g = p.newGroup(db, resolved.User)
		db.groups[g.user] = g
	}
	r := &route{config: cfg, group: g, user: user, timeouts: cfg.Client(user), options: session.Options{
		Mode:              resolved.Mode,
		MaxPrepared:       cfg.MaxPreparedStatements,
		MaxPacketSize:     cfg.MaxPacketSize,
		ResetQuery:        cfg.ServerResetQuery,
		CheckQuery:        cfg.ServerCheckQuery,
		Track:             cfg.TrackSessionState,
		CheckAlways:       cfg.SessionStateCheck == config.CheckAlways,
		MaxPinned:         resolved.MaxPinned,
		NotificationQueue: cfg.NotificationQueueSize,
		Shared:            g.shared,
	}}
	db.routes[user] = r
	return r
}

// Reload reads the configuration again, and applies it whole or not at all.
func (p *Proxy) Reload() error {
	p.reloadMu.Lock()
	defer p.reloadMu.Unlock()
	cfg, err := p.config().Reload()
	if err != nil {
		return err
	}
	next, err := newGeneration(cfg, p.keyring)
	if err != nil {
		return err
	}
	p.adopt(next)
	p.onReload(cfg)
	p.log.Info("configuration reloaded", zap.Int("databases", len(cfg.Databases)))
	return nil
}

// adopt puts a configuration in force.
func (p *Proxy) adopt(cfg *generation) {
	cfg.paceHandshakes(p.pacer.Wait)
	for _, warning := range cfg.auth.Warnings() {
		p.log.Warn(warning)
	}
	var obsolete []*group
	p.mu.Lock()
	p.current.Store(cfg)
	for key, l := range p.lookups {
		if entry, ok := cfg.Database(key.database); ok {
			l.configure(cfg, entry)
		} else {
			l.pool.Close()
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
		if p.databaseFor(name); entry.User != "" && cfg.Pool(entry, entry.User).MinSize > 0 {
			p.routeFor(name, entry.User)
		}
	}
	p.mu.Unlock()
	for _, c := range p.allClients() {
		c.act(c.reroute)
	}
	for _, g := range obsolete {
		g.pool.Close()
	}
}

// reconfigure returns the groups that the configuration no longer has. The caller holds p.mu.
func (p *Proxy) reconfigure(db *database) (obsolete []*group) {
	entry, exists := p.config().Database(db.name)
	if exists {
		if old := db.entry; old.Host != entry.Host || old.Port != entry.Port || old.DBName != entry.DBName {
			db.dropListeners("the database's configuration changed")
		}
		db.entry = entry
	} else {
		delete(p.databases, db.name)
	}
	clear(db.routes)
	for user, g := range db.groups {
		if exists && (entry.User == "" || entry.User == user) {
			g.configure(p.config())
			continue
		}
		db.retired.Add(g.counters.Load())
		delete(db.groups, user)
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
