package proxy

import (
	"time"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/server/notify"
	"pooler/internal/server/topology"
	"pooler/internal/session"
	"pooler/internal/session/connstate"
)

const maxRoutes = 4096

// database is a name that clients may ask for. Proxy.mu guards all but name and hub.
type database struct {
	name      string
	hub       *notify.Hub
	hubID     uint64 // of its row in SHOW SERVERS
	entry     *config.Database
	groups    map[string]*group // by server user
	routes    map[string]*route // by client user
	listensAt topology.Endpoint // where hub last connected
	pause     *pause
	disabled  bool
	clients   int
	usedAt    pool.Instant // when a client last came or left
	retired   stats.Usage  // of groups that are gone
	window    stats.Window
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
		name: name, hub: notify.NewHub(p.log), hubID: p.lastID.Add(1), entry: entry,
		groups: map[string]*group{}, routes: map[string]*route{}, usedAt: pool.Now(), window: stats.NewWindow(time.Now()),
	}
	p.databases[name] = db
	if entry.Auto {
		p.log.Info("registered new auto-database", zap.String("database", name))
	}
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
		Mode:          resolved.Mode,
		MaxPrepared:   cfg.MaxPreparedStatements,
		MaxPacketSize: cfg.MaxPacketSize,
		ResetQuery:    cfg.ServerResetQuery,
		CheckQuery:    cfg.ServerCheckQuery,
		ResetAlways:   cfg.ServerResetQueryAlways,
		ExtendedOnly:  cfg.DisablePQExec,
		Options: connstate.Options{
			Track: cfg.TrackSessionState, CheckAlways: cfg.SessionStateCheck == config.CheckAlways,
			MaxPinned: resolved.MaxPinned, NotificationQueue: cfg.NotificationQueueSize,
		},
		Shared: g.shared,
	}}
	// With a forced user, the number of names has no other bound.
	if len(db.routes) >= maxRoutes {
		clear(db.routes)
	}
	db.routes[user] = r
	return r
}

// namedDatabase finds the database that a console command names. The caller holds p.mu.
func (p *Proxy) namedDatabase(name string) (*database, error) {
	if db := p.databaseFor(name); db != nil {
		return db, nil
	}
	return nil, consoleError("no such database: %s", name)
}
