package proxy

import (
	"maps"
	"slices"

	"pooler/internal/config"
	"pooler/internal/netio"
	"pooler/internal/stats"
)

// Users returns a row for each user that is configured or connected.
func (p *Proxy) Users() (rows []stats.User) {
	p.mu.Lock()
	defer p.mu.Unlock()
	cfg := p.config()
	names := slices.Concat([]string{consoleName}, slices.Collect(maps.Keys(cfg.Passwords)),
		slices.Collect(maps.Keys(cfg.Users)), slices.Collect(maps.Keys(p.userClients)))
	for _, db := range p.databases {
		if names = slices.AppendSeq(names, maps.Keys(db.groups)); db.entry.User != "" {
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
			if row.PoolSize, row.ReservePoolSize = user.PoolSize, user.ReservePoolSize; user.PoolMode != nil {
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

// Listeners returns a row for each listening socket.
func (p *Proxy) Listeners() (rows []stats.Socket) {
	for _, listener := range p.listeners {
		if fd := netio.Descriptor(listener); fd >= 0 {
			rows = append(rows, stats.Socket{FD: fd, Local: listener.Addr()})
		}
	}
	return rows
}

// Settings returns the global settings.
func (p *Proxy) Settings() []stats.Setting {
	var rows []stats.Setting
	for _, row := range p.config().Rows() {
		rows = append(rows, stats.Setting{Name: row.Key, Value: row.Value, Default: row.Default, Optional: row.Optional, Changeable: row.Changeable})
	}
	return rows
}
