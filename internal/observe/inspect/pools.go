package inspect

import (
	"cmp"
	"maps"
	"slices"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/server/registry"
)

// Pools returns a row for each pool, and one for the console.
func (v *Views) Pools() []stats.Pool {
	rows := []stats.Pool{{
		Database: config.ConsoleName, User: config.ConsoleName, Mode: config.StatementMode.String(), ClientsActive: v.of.Registry.Consoles(),
	}}
	backends := v.of.Relay.Backends()
	for _, p := range v.of.Registry.Pools("") {
		rows = append(rows, poolRow(p, backends[p]))
	}
	rows = v.addOlderPools(rows)
	slices.SortFunc(rows, func(a, b stats.Pool) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.User, b.User))
	})
	return rows
}

func poolRow(p *registry.Pool, backends []stats.Socket) stats.Pool {
	snapshot, settings, cancels := p.Snapshot(), p.Settings(), int(p.Cancels.Load())
	row := stats.Pool{
		Database: p.Database, User: p.User, Mode: settings.Mode.String(), Size: settings.Size, LoadBalanceHosts: balancingOf(settings.Database),
		ClientsActive: max(p.Clients()-snapshot.Waiting, 0), ClientsWaiting: snapshot.Waiting, MaxWait: snapshot.OldestWait,
		CancelsActive: cancels, ServersActiveCancel: cancels, ServersLogin: snapshot.Dialing, HeldTime: p.Meter.HeldTime(),
	}
	for _, backend := range backends {
		switch backend.State {
		case stats.StateIdle:
			row.ServersIdle++
		case stats.StateUsed:
			row.ServersUsed++
		case stats.StateTested:
			row.ServersTested++
		case stats.StateBeingCanceled:
			row.ServersBeingCanceled++
		default:
			row.ServersActive++
		}
	}
	return row
}

// Databases returns a row for each database, and one for the console.
func (v *Views) Databases() []stats.Database {
	cfg := v.of.Pooler.Config()
	rows := []stats.Database{{
		Name: config.ConsoleName, Port: cfg.ListenPort, ServerDatabase: config.ConsoleName, ForceUser: config.ConsoleName,
		PoolMode: config.StatementMode.String(), PoolSize: 2, ServerLifetime: cfg.ServerLifetime,
		ClientConnections: v.of.Registry.Consoles(), MaxClientConnections: cfg.MaxClients(nil),
	}}
	older := v.countOlder().databases
	for _, db := range v.of.Registry.Databases() {
		entry := db.Entry
		row := stats.Database{
			Name: db.Name, Host: entry.Host, Port: entry.Port, ServerDatabase: entry.DBName, ForceUser: entry.User,
			PoolSize:        *cmp.Or(entry.PoolSize, &cfg.DefaultPoolSize),
			MinPoolSize:     *cmp.Or(entry.MinPoolSize, &cfg.MinPoolSize),
			ReservePoolSize: *cmp.Or(entry.ReservePoolSize, &cfg.ReservePoolSize),
			ServerLifetime:  cmp.Or(entry.ServerLifetime, cfg.ServerLifetime),
			Connections:     db.Connections + older[db.Name].backends, MaxConnections: cmp.Or(entry.MaxDBConnections, cfg.MaxDBConnections),
			ClientConnections: db.Clients + older[db.Name].clients, MaxClientConnections: cfg.MaxClients(entry),
			Paused: db.Paused, Disabled: db.Disabled, LoadBalanceHosts: balancingOf(entry),
		}
		if entry.PoolMode != nil {
			row.PoolMode = entry.PoolMode.String()
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b stats.Database) int { return cmp.Compare(a.Name, b.Name) })
	return rows
}

func balancingOf(entry *config.Database) string {
	if len(entry.Hosts) < 2 {
		return ""
	}
	return entry.LoadBalanceHosts.String()
}

// Users returns a row for each user that is configured or connected.
func (v *Views) Users() (rows []stats.User) {
	cfg, clients := v.of.Pooler.Config(), v.of.Registry.UserClients()
	older := v.countOlder().users
	names := slices.Concat([]string{config.ConsoleName}, slices.Collect(maps.Keys(cfg.Passwords)),
		slices.Collect(maps.Keys(cfg.Users)), slices.Collect(maps.Keys(clients)), slices.Collect(maps.Keys(older)))
	for _, db := range v.of.Registry.Databases() {
		names = append(names, db.Users...)
		if db.Entry.User != "" {
			names = append(names, db.Entry.User)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		row := stats.User{
			Name: name, Connections: v.of.Registry.UserConnections(name) + older[name].backends,
			MaxConnections:    cfg.Pool(new(config.Database), name).MaxUserConnections,
			ClientConnections: clients[name] + older[name].clients, MaxClientConnections: cfg.Client(name).MaxConnections,
		}
		if user := cfg.Users[name]; user != nil {
			row.PoolSize, row.ReservePoolSize = user.PoolSize, user.ReservePoolSize
			if user.PoolMode != nil {
				row.PoolMode = user.PoolMode.String()
			}
		}
		rows = append(rows, row)
	}
	return rows
}
