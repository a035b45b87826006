package registry

import (
	"pooler/internal/config"
	"pooler/internal/process/instance"
	"pooler/internal/server/upstream"
)

// Configure puts a configuration in force. It calls reroute, which must give every client to Reroute, before it closes
// the pools that the configuration no longer has.
func (r *Registry) Configure(cfg *instance.Config, reroute func()) {
	dropped := r.apply(cfg)
	reroute()
	r.retireUnchecked()
	for _, p := range dropped {
		p.close()
	}
}

func (r *Registry) apply(cfg *instance.Config) (dropped []*Pool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pooler.SetConfig(cfg)
	r.servers.ConfigureHosts(cfg)
	for key, a := range r.authPools {
		if !a.Configure(cfg) {
			a.Close()
			delete(r.authPools, key)
		}
	}
	for _, db := range r.databases {
		dropped = append(dropped, r.reconfigureLocked(db)...)
	}
	for name, entry := range cfg.Databases {
		// With a forced user, min_pool_size applies before any client comes.
		if r.databaseLocked(name) != nil && entry.User != "" && cfg.Pool(entry, entry.User).MinSize > 0 {
			r.routeLocked(name, entry.User)
		}
	}
	r.servers.ConfigureBudget(cfg)
	return dropped
}

func (r *Registry) reconfigureLocked(db *database) (dropped []*Pool) {
	entry, exists := r.pooler.Config().Database(db.name)
	functionsChanged := false
	if exists {
		functionsChanged = db.catalog.Configure(r.pooler.Config().StatefulFunctionsOf(entry), r.changesOf(entry))
		db.catalog.SetRouting(entry.Reads.Routing != config.RoutingOff)
		if db.entry.DBName != entry.DBName {
			db.dropListeners("the database's configuration changed")
			db.catalog.Expire()
		}
		db.entry = entry
	} else {
		delete(r.databases, db.name)
	}
	clear(db.routes)
	for _, p := range db.pools {
		if exists && (entry.User == "" || entry.User == p.User) {
			p.checksChanged = functionsChanged
			p.configureLocked()
		} else {
			db.dropPoolLocked(p)
			dropped = append(dropped, p)
		}
	}
	return dropped
}

// Reconnect closes each backend of one database, or of all for "", once it is free.
func (r *Registry) Reconnect(name string) error {
	if err := r.CheckName(name); err != nil {
		return err
	}
	r.pooler.Log.Info("reconnecting", scope(name))
	for _, p := range r.everyPool(name) {
		p.Reconnect(upstream.Reconfigured + " (RECONNECT)")
	}
	for _, p := range r.Pools(name) {
		p.Greetings.forget(p.ConnectQuery() != "")
		p.database.dropListeners("RECONNECT")
	}
	return nil
}
