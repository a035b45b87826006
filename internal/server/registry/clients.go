package registry

import (
	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/proto"
	"pooler/internal/server/upstream"
)

// Join counts an authenticated client in its pool, if it may enter. Leave must follow.
func (r *Registry) Join(databaseName, user string, credential auth.Credential) (*Route, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.admitLocked(databaseName, user, credential)
}

// JoinReplication is Join for a replication connection. That needs a place in the returned pool, which has no
// connections, so that sizes, quotas and PAUSE apply.
func (r *Registry) JoinReplication(databaseName, user string, credential auth.Credential) (*Route, *pool.Pool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	route, err := r.admitLocked(databaseName, user, credential)
	if err != nil {
		return nil, nil, err
	}
	p := route.home
	if p.replication == nil {
		p.replication = r.manager.NewPool(pool.Limits{}, upstream.Places{})
		r.followStateLocked(p.Database, p.replication)
		p.configureLocked()
	}
	return route, p.replication, nil
}

func (r *Registry) admitLocked(databaseName, user string, credential auth.Credential) (*Route, error) {
	if r.stopping {
		return nil, instance.ShuttingDown()
	}
	if err := r.makeRoomLocked(databaseName); err != nil {
		return nil, err
	}
	if db := r.databaseLocked(databaseName); db != nil {
		if db.disabled {
			return nil, proto.Fatalf(proto.CannotConnectNow, `database "%s" is disabled`, databaseName).
				WithHint("Run ENABLE on the pooler's console.")
		}
		if err := r.checkLimitsLocked(db.entry, db.clients, user); err != nil {
			return nil, err
		}
	}
	return r.joinLocked(databaseName, user, user, credential)
}

// Adopt is Join for a client of another process. It is spared the limits, as it would be by a reload. The credential is
// that of serverUser.
func (r *Registry) Adopt(databaseName, user, serverUser string, credential auth.Credential) (*Route, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopping {
		return nil, instance.ShuttingDown()
	}
	return r.joinLocked(databaseName, user, serverUser, credential)
}

func (r *Registry) joinLocked(databaseName, user, credentialUser string, credential auth.Credential) (*Route, error) {
	route := r.routeLocked(databaseName, user)
	if route == nil {
		return nil, proto.Fatalf(proto.InvalidCatalogName, "no such database: %s", databaseName).
			WithHint("Add it to the databases in the pooler's configuration.")
	}
	// The credential comes first, because a pool's first client may start its dials.
	route.home.learn(credentialUser, credential)
	route.home.addClientsLocked(1)
	r.userClients[user]++
	return route, nil
}

// Reroute returns a client's route under the configuration in force, or nil if its database is gone.
func (r *Registry) Reroute(old *Route) *Route {
	r.mu.Lock()
	defer r.mu.Unlock()
	route := r.routeLocked(old.home.Database, old.User)
	if route != nil && route.home != old.home {
		old.home.addClientsLocked(-1)
		route.home.addClientsLocked(1)
	}
	return route
}

// Leave stops counting a client.
func (r *Registry) Leave(route *Route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	route.home.addClientsLocked(-1)
	r.removeUserClientLocked(route.User)
}

// JoinConsole counts a console. Administrators are spared the limits, so that they can always get in.
func (r *Registry) JoinConsole(user string, isAdmin bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.checkLimitsLocked(nil, r.consoles, user); err != nil && !isAdmin {
		return err
	}
	r.consoles++
	r.userClients[user]++
	return nil
}

// LeaveConsole undoes JoinConsole.
func (r *Registry) LeaveConsole(user string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.consoles--
	r.removeUserClientLocked(user)
}

// Consoles counts the consoles.
func (r *Registry) Consoles() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.consoles
}

func (r *Registry) removeUserClientLocked(user string) {
	r.userClients[user]--
	if r.userClients[user] == 0 {
		delete(r.userClients, user)
	}
}

// checkLimitsLocked takes a nil entry for the console.
func (r *Registry) checkLimitsLocked(entry *config.Database, clients int, user string) error {
	exceeded := func(setting string, limit int) error {
		return proto.Fatalf(proto.TooManyConnections, "client connections exceeded (%s)", setting).
			WithHint("Raise %s, which is %d here.", setting, limit)
	}
	cfg := r.pooler.Config()
	if limit := cfg.MaxClients(entry); limit > 0 && clients >= limit {
		return exceeded("max_db_client_connections", limit)
	}
	if limit := cfg.Client(user).MaxConnections; limit > 0 && r.userClients[user] >= limit {
		return exceeded("max_user_client_connections", limit)
	}
	return nil
}

// SetDisabled says whether a database's new clients are refused.
func (r *Registry) SetDisabled(name string, disabled bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	db, err := r.namedLocked(name)
	if err == nil {
		db.disabled = disabled
	}
	return err
}
