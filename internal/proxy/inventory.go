package proxy

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
)

// Users returns a row for each user that is configured or connected.
func (p *Proxy) Users() (rows []stats.User) {
	p.mu.Lock()
	defer p.mu.Unlock()
	cfg := p.config()
	names := slices.Concat([]string{consoleName}, slices.Collect(maps.Keys(cfg.Passwords)),
		slices.Collect(maps.Keys(cfg.Users)), slices.Collect(maps.Keys(p.userClients)))
	for _, db := range p.databases {
		names = slices.AppendSeq(names, maps.Keys(db.groups))
		if db.entry.User != "" {
			names = append(names, db.entry.User)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		row := stats.User{
			Name: name, MaxConnections: cfg.Pool(new(config.Database), name).MaxUserConnections, Connections: p.manager.UserConnections(name),
			MaxClientConnections: cfg.Client(name).MaxConnections, ClientConnections: p.userClients[name],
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

// Lists counts what the other snapshots list.
func (p *Proxy) Lists() stats.Lists {
	peers, logins := len(p.Peers()), p.lobby.size()
	return stats.Lists{
		Databases: len(p.Databases()), Users: len(p.Users()), Peers: peers, Pools: len(p.groupsOf("")) + 1, PeerPools: peers,
		Clients: len(p.allClients()) + len(p.allGuests()) + logins, LoginClients: logins, Servers: len(p.Servers()),
		DNSNames: len(p.DNSHosts()), DNSZones: len(p.DNSZones()),
	}
}

// DNSHosts lists the cached names.
func (p *Proxy) DNSHosts() []stats.DNSHost { return p.resolver.Hosts() }

// DNSZones lists the zones that are watched.
func (p *Proxy) DNSZones() []stats.DNSZone { return p.resolver.Zones() }

// State says whether the whole pooler is paused or suspended.
func (p *Proxy) State() stats.RunState {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.suspension.Load() != nil:
		return stats.Suspended
	case p.pause != nil:
		return stats.Paused
	}
	return stats.Running
}

// Settings returns the global settings.
func (p *Proxy) Settings() []stats.Setting {
	var rows []stats.Setting
	for _, row := range p.config().Rows() {
		rows = append(rows, stats.Setting{Name: row.Key, Value: row.Value, Default: row.Default, Optional: row.Optional, Changeable: row.Changeable})
	}
	return rows
}

// Budgets returns a row for each server that has a budget, as last measured.
func (p *Proxy) Budgets() []stats.Budget { return p.ledger.Snapshot() }

// FreshBudgets is Budgets after a visit to each server whose figures are old.
func (p *Proxy) FreshBudgets() []stats.Budget {
	const patience = 2 * time.Second
	ctx, stop := context.WithTimeout(p.ctx, patience)
	defer stop()
	p.ledger.Refresh(ctx)
	return p.Budgets()
}

// Pools returns a row for each pool, and one for the console.
func (p *Proxy) Pools() []stats.Pool {
	p.mu.Lock()
	rows := []stats.Pool{{Database: consoleName, User: consoleName, Mode: config.StatementMode.String(), ClientsActive: p.consoles()}}
	p.mu.Unlock()
	for _, g := range p.groupsOf("") {
		rows = append(rows, g.row())
	}
	slices.SortFunc(rows, func(a, b stats.Pool) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.User, b.User))
	})
	return rows
}

func (g *group) row() stats.Pool {
	snapshot, cancels := g.pool.Snapshot(), int(g.cancels.Load())
	row := stats.Pool{
		Database: g.database.name, User: g.user, ClientsWaiting: snapshot.Waiting, MaxWait: snapshot.OldestWait,
		CancelsActive: cancels, ServersActiveCancel: cancels, ServersLogin: snapshot.Dialing,
	}
	g.proxy.mu.Lock()
	row.ClientsActive = max(g.clients-snapshot.Waiting, 0)
	g.proxy.mu.Unlock()
	g.mu.Lock()
	row.Mode, row.Size, row.LoadBalanceHosts = g.settings.Mode.String(), g.settings.Size, balancingOf(g.settings.Database)
	g.mu.Unlock()
	for _, s := range g.allServers() {
		switch s.row().State {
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
func (p *Proxy) Databases() []stats.Database {
	p.mu.Lock()
	defer p.mu.Unlock()
	cfg := p.config()
	rows := []stats.Database{{
		Name: consoleName, Port: cfg.ListenPort, ServerDatabase: consoleName, ForceUser: consoleName,
		PoolMode: config.StatementMode.String(), PoolSize: 2, ServerLifetime: cfg.ServerLifetime,
		ClientConnections: p.consoles(), MaxClientConnections: cfg.MaxClients(nil),
	}}
	for _, db := range p.databases {
		entry := db.entry
		row := stats.Database{
			Name: db.name, Host: entry.Host, Port: entry.Port, ServerDatabase: entry.DBName, ForceUser: entry.User,
			PoolSize:        *cmp.Or(entry.PoolSize, &cfg.DefaultPoolSize),
			MinPoolSize:     *cmp.Or(entry.MinPoolSize, &cfg.MinPoolSize),
			ReservePoolSize: *cmp.Or(entry.ReservePoolSize, &cfg.ReservePoolSize),
			ServerLifetime:  cmp.Or(entry.ServerLifetime, cfg.ServerLifetime), MaxConnections: cmp.Or(entry.MaxDBConnections, cfg.MaxDBConnections),
			Connections: p.manager.DatabaseConnections(db.name), ClientConnections: db.clients, Paused: db.pause != nil,
			MaxClientConnections: cfg.MaxClients(entry), Disabled: db.disabled, LoadBalanceHosts: balancingOf(entry),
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
