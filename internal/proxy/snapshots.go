package proxy

import (
	"cmp"
	"slices"
	"time"

	"pooler/internal/config"
	"pooler/internal/pool"
	"pooler/internal/session"
	"pooler/internal/stats"
)

// Pools returns a row for each pool, and one for the console.
func (p *Proxy) Pools() []stats.Pool {
	p.mu.Lock()
	rows := []stats.Pool{{Database: consoleName, User: consoleName, Mode: config.StatementMode.String(), ClientsActive: len(p.consoles)}}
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
	row.Mode = g.settings.Mode.String()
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

// Clients returns a row for each client and console.
func (p *Proxy) Clients() []stats.Socket {
	var rows []stats.Socket
	for _, c := range p.allClients() {
		rows = append(rows, c.row())
	}
	p.mu.Lock()
	for c := range p.consoles {
		rows = append(rows, stats.Socket{
			ID: c.id, Database: consoleName, User: c.user, ApplicationName: c.applicationName, State: stats.StateIdle,
			Remote: c.remote, Local: c.local, TLS: c.tls, RemotePID: c.process, ConnectTime: c.since,
		})
	}
	p.mu.Unlock()
	return byID(rows)
}

func (c *client) row() stats.Socket {
	c.mu.Lock()
	defer c.mu.Unlock()
	row := stats.Socket{
		ID: c.id, Database: c.route.group.database.name, User: c.route.user, State: stats.StateIdle,
		ApplicationName: c.applicationName(), Remote: c.remote, Local: c.local, TLS: c.tls, RemotePID: c.process,
		ConnectTime: c.since, RequestTime: wallTime(c.clock.requestAt), PreparedStatements: c.session.Statements(),
	}
	switch {
	case c.server != nil:
		row.State, row.Link = stats.StateActive, c.server.id
	case c.queue != nil:
		row.State, row.Wait = stats.StateWaiting, pool.Now()-c.clock.waitingAt
	}
	return row
}

func (c *client) applicationName() string {
	if c.session.LoggingIn() {
		return c.session.Defaults().Get(applicationName)
	}
	return c.session.Parameters().Get(applicationName)
}

// Servers returns a row for each backend, and for each connection that listeners share.
func (p *Proxy) Servers() []stats.Socket {
	rows := p.listenerRows()
	for _, g := range p.groupsOf("") {
		for _, s := range g.allServers() {
			rows = append(rows, s.row())
		}
	}
	return byID(rows)
}

func (p *Proxy) listenerRows() (rows []stats.Socket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, db := range p.databases {
		if conn, since := db.hub.Connection(); conn != nil {
			rows = append(rows, stats.Socket{
				ID: db.hubID, Database: db.name, User: conn.User, ApplicationName: listenerName, State: stats.StateActive,
				RemotePID: int(conn.PID), Remote: conn.Net.RemoteAddr(), Local: conn.Net.LocalAddr(), TLS: conn.TLS, ConnectTime: since,
			})
		}
	}
	return rows
}

func (s *server) row() stats.Socket {
	row := stats.Socket{
		ID: s.id, Database: s.group.database.name, User: s.group.user, State: stats.StateIdle, RemotePID: int(s.login.PID),
		Remote: s.login.Net.RemoteAddr(), Local: s.login.Net.LocalAddr(), TLS: s.login.TLS, ConnectTime: s.since, CloseNeeded: s.slot.Stale(),
	}
	s.mu.Lock()
	c, closing, releasedAt := s.client, s.closing, s.releasedAt
	row.PreparedStatements, row.RequestTime = s.statements, wallTime(releasedAt)
	s.mu.Unlock()
	switch cfg := s.group.proxy.config(); {
	case closing:
		row.State, row.CloseNeeded = stats.StateActive, true
	case c != nil:
		c.describeLink(s, &row)
	case cfg.ServerCheckQuery != "" && pool.Now()-releasedAt >= cfg.ServerCheckDelay:
		row.State = stats.StateUsed
	}
	return row
}

func (c *client) describeLink(s *server, row *stats.Socket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.server != s {
		return
	}
	row.State, row.Link, row.ApplicationName = stats.StateActive, c.id, c.applicationName()
	row.RequestTime, row.PreparedStatements = wallTime(c.clock.requestAt), s.state.Statements()
	switch activity := c.session.Activity(); {
	case activity == session.Preparing, activity == session.Cleaning:
		row.State = stats.StateTested
	case activity == session.Idle && s.cancels > 0:
		row.State = stats.StateBeingCanceled
	}
}

func byID(rows []stats.Socket) []stats.Socket {
	slices.SortFunc(rows, func(a, b stats.Socket) int { return cmp.Compare(a.ID, b.ID) })
	return rows
}

func wallTime(at pool.Instant) time.Time {
	if at == 0 {
		return time.Time{}
	}
	return time.Now().Add(at - pool.Now())
}

// Databases returns a row for each database, and one for the console.
func (p *Proxy) Databases() []stats.Database {
	p.mu.Lock()
	defer p.mu.Unlock()
	cfg := p.config()
	rows := []stats.Database{{
		Name: consoleName, Port: cfg.ListenPort, ServerDatabase: consoleName, ForceUser: consoleName,
		PoolMode: config.StatementMode.String(), PoolSize: 2, ServerLifetime: cfg.ServerLifetime, ClientConnections: len(p.consoles),
	}}
	for _, db := range p.databases {
		entry := db.entry
		row := stats.Database{
			Name: db.name, Host: entry.Host, Port: entry.Port, ServerDatabase: entry.DBName, ForceUser: entry.User,
			PoolSize:        *cmp.Or(entry.PoolSize, &cfg.DefaultPoolSize),
			MinPoolSize:     *cmp.Or(entry.MinPoolSize, &cfg.MinPoolSize),
			ReservePoolSize: *cmp.Or(entry.ReservePoolSize, &cfg.ReservePoolSize),
			ServerLifetime:  entry.ServerLifetime, MaxConnections: entry.MaxDBConnections,
			Connections: p.manager.DatabaseConnections(db.name), ClientConnections: db.clients, Paused: db.pause != nil,
		}
		if entry.PoolMode != nil {
			row.PoolMode = entry.PoolMode.String()
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b stats.Database) int { return cmp.Compare(a.Name, b.Name) })
	return rows
}

// Traffic returns a row for each database that has had a pool.
func (p *Proxy) Traffic() []stats.Traffic {
	p.mu.Lock()
	defer p.mu.Unlock()
	rows, now := []stats.Traffic{{Database: consoleName}}, time.Now()
	for _, db := range p.databases {
		if totals := db.totals(); len(db.groups) > 0 || totals != (stats.Totals{}) {
			rows = append(rows, stats.Traffic{Database: db.name, Totals: totals, Averages: db.window.Averages(now, totals)})
		}
	}
	slices.SortFunc(rows, func(a, b stats.Traffic) int { return cmp.Compare(a.Database, b.Database) })
	return rows
}

func (db *database) totals() stats.Totals {
	totals := db.retired
	for _, g := range db.groups {
		totals.Add(g.counters.Load())
	}
	return totals
}

func (p *Proxy) endPeriod(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, db := range p.databases {
		db.window.Tick(now, db.totals())
	}
}

// Settings returns the global settings.
func (p *Proxy) Settings() []stats.Setting {
	var rows []stats.Setting
	for _, row := range p.config().Rows() {
		rows = append(rows, stats.Setting{Name: row.Key, Value: row.Value, Default: row.Default, Changeable: row.Changeable})
	}
	return rows
}
