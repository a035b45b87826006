package proxy

import (
	"slices"
	"strings"

	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/proto"
)

// admit counts a connection against max_client_conn, before any work is spent on its login.
func (a *arrival) admit() error {
	p := a.proxy
	p.mu.Lock()
	defer p.mu.Unlock()
	if limit := a.config.MaxClientConn; limit > 0 && p.admitted >= limit {
		return proto.Fatalf(proto.TooManyConnections, "no more connections allowed (max_client_conn)").
			WithHint("Raise max_client_conn, which is %d.", limit)
	}
	p.admitted++
	a.admitted = true
	return nil
}

// join counts an authenticated connection in its pool, if it may enter. The caller holds p.mu.
func (p *Proxy) join(databaseName, user string, credential auth.Credential) (*route, error) {
	if p.stopping != nil {
		return nil, shuttingDown()
	}
	if err := p.makeRoomFor(databaseName); err != nil {
		return nil, err
	}
	db := p.databaseFor(databaseName)
	switch {
	case db == nil:
		return nil, noSuchDatabase(databaseName)
	case db.disabled:
		return nil, proto.Fatalf(proto.CannotConnectNow, `database "%s" is disabled`, databaseName).
			WithHint("Run ENABLE on the pooler's console.")
	}
	if err := p.checkClientLimits(db.entry, db.clients, user); err != nil {
		return nil, err
	}
	r := p.routeFor(databaseName, user)
	r.group.learn(user, credential) // before addClients, which may start dials
	r.group.addClients(1)
	return r, nil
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

// checkClientLimits takes nil for the console. The caller holds p.mu, as for countUser.
func (p *Proxy) checkClientLimits(entry *config.Database, clients int, user string) error {
	exceeded := func(setting string, limit int) error {
		return proto.Fatalf(proto.TooManyConnections, "client connections exceeded (%s)", setting).
			WithHint("Raise %s, which is %d here.", setting, limit)
	}
	cfg := p.config()
	if limit := cfg.MaxClients(entry); limit > 0 && clients >= limit {
		return exceeded("max_db_client_connections", limit)
	}
	if limit := cfg.Client(user).MaxConnections; limit > 0 && p.userClients[user] >= limit {
		return exceeded("max_user_client_connections", limit)
	}
	return nil
}

func (p *Proxy) countUser(user string, n int) {
	if p.userClients[user] += n; p.userClients[user] == 0 {
		delete(p.userClients, user)
	}
}

// startupSettings applies ignore_startup_parameters and application_name_add_host.
func (a *arrival) startupSettings() []proto.Setting {
	cfg, settings := a.config, a.startup.Settings
	if ignored := cfg.IgnoreStartupParameters; len(ignored) > 0 {
		settings = nil
		for i, setting := range a.startup.Settings {
			unwanted := listed(ignored, setting.Name) || i < a.startup.FromOptions && listed(ignored, "options")
			if !unwanted || trackedByPgBouncer(setting.Name) || listed(cfg.TrackExtraParameters, setting.Name) {
				settings = append(settings, setting)
			}
		}
	}
	if cfg.ApplicationNameAddHost {
		name := "app"
		for _, setting := range settings {
			if strings.EqualFold(setting.Name, applicationName) {
				name = setting.Value
			}
		}
		settings = append(settings, proto.Setting{Name: applicationName, Value: name + " - " + addressOf(a.origin.remote)})
	}
	return settings
}

// trackedByPgBouncer names the parameters that it never ignores.
func trackedByPgBouncer(name string) bool {
	return listed([]string{applicationName, "client_encoding", "datestyle", "standard_conforming_strings", "timezone"}, name)
}

func listed(names []string, name string) bool {
	return slices.ContainsFunc(names, func(candidate string) bool { return strings.EqualFold(candidate, name) })
}
