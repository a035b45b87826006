package registry

import (
	"fmt"

	"pooler/internal/config"
	"pooler/internal/process/instance"
	"pooler/internal/server/upstream"
	"pooler/internal/session"
	"pooler/internal/session/connstate"
)

// Route is what one configuration says about one user's clients of one database. It is immutable.
type Route struct {
	Config *instance.Config
	// User is the client's name, which the pool's need not be.
	User     string
	Options  session.Options
	Timeouts config.Client
	// Owner is equal for the clients that may signal each other: those of one user, with one role on the same servers.
	Owner string
	// Sheds is set if any application has a queue_delay_target.
	Sheds bool
	// Hosts is nil unless reads are routed, as Reads says.
	Hosts *upstream.Hosts
	Reads config.Reads

	home *Pool
}

// Home returns the pool that the route's clients are counted in, and that their logins and LISTENs use.
func (route *Route) Home() *Pool { return route.home }

// Has reports whether the route leads to the pool. After a reload, it may no longer be so for the pool that a client waits in.
func (route *Route) Has(p *Pool) bool {
	return p == route.home || route.Hosts != nil && p.Home() == route.home
}

// routeLocked finds or makes a route. It returns nil for a database that is not configured.
func (r *Registry) routeLocked(databaseName, user string) *Route {
	db := r.databaseLocked(databaseName)
	if db == nil {
		return nil
	}
	if route := db.routes[user]; route != nil {
		return route
	}
	cfg := r.pooler.Config()
	resolved := cfg.Pool(db.entry, user)
	home := db.pools[resolved.User]
	if home == nil {
		home = r.addPoolLocked(db, resolved.User)
	}
	// With a forced user, the number of names has no other bound.
	const maxRoutes = 4096
	if len(db.routes) >= maxRoutes {
		clear(db.routes)
	}
	route := &Route{Config: cfg, User: user, Timeouts: cfg.ClientIn(db.entry, user), home: home, Options: session.Options{
		Mode:          resolved.Mode,
		MaxPrepared:   cfg.MaxPreparedStatements,
		MaxPacketSize: cfg.MaxPacketSize,
		ResetQuery:    cfg.ServerResetQuery,
		CheckQuery:    cfg.ServerCheckQuery,
		ResetAlways:   cfg.ServerResetQueryAlways,
		ExtendedOnly:  cfg.DisablePQExec,
		Shared:        home.shared,
		Changes:       r.changesOf(db.entry),
		Options: connstate.Options{
			Track:             cfg.TrackSessionState,
			CheckAlways:       resolved.SessionStateCheck == config.CheckAlways,
			NotificationQueue: cfg.NotificationQueueSize,
		},
	}}
	route.Owner = fmt.Sprintf("%q %q %v", user, home.User, db.entry.Hosts)
	route.Sheds = sheds(queuePolicy(cfg.Config, resolved))
	if resolved.TrackSessionState {
		route.Options.Login = home.login
	}
	if resolved.TrackSessionState && resolved.Mode != config.SessionMode {
		route.Options.Catalog = db.catalog
	}
	if route.Options.Catalog != nil && db.entry.Reads.Routing != config.RoutingOff {
		route.Hosts, route.Reads = r.servers.Hosts(db.entry), db.entry.Reads
	}
	db.routes[user] = route
	return route
}
