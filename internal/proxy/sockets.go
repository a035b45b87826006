package proxy

import (
	"cmp"
	"slices"
	"time"

	"pooler/internal/netio"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/server/backend"
	"pooler/internal/session"
)

// Clients returns a row for each client and console.
func (p *Proxy) Clients() []stats.Socket {
	var rows []stats.Socket
	for _, c := range p.allClients() {
		rows = append(rows, c.row())
	}
	for _, g := range p.allGuests() {
		rows = append(rows, g.row())
	}
	return byID(rows)
}

func (c *client) row() stats.Socket {
	c.mu.Lock()
	defer c.mu.Unlock()
	row := c.origin.row()
	row.ID, row.Database, row.User, row.State = c.id, c.route.group.database.name, c.route.user, stats.StateIdle
	row.ApplicationName, row.PreparedStatements = c.applicationName(), c.session.Statements()
	row.ConnectTime, row.RequestTime = c.since, wallTime(c.clock.requestAt)
	row.Unread, row.Unsent = c.input.Len(), c.conn.Backlog()
	switch {
	case c.server != nil:
		row.State, row.Link = stats.StateActive, c.server.id
	case c.riding != nil:
		row.State, row.Link = stats.StateActive, c.riding.id
	case c.queue != nil:
		row.State, row.Wait = stats.StateWaiting, pool.Now()-c.clock.waitingAt
	}
	return row
}

func (c *client) applicationName() string {
	if c.session.LoggingIn() {
		return c.session.Startup().Get(applicationName)
	}
	return c.session.Parameters().Get(applicationName)
}

// Servers returns a row for each backend, replication stream and connection that listeners share.
func (p *Proxy) Servers() []stats.Socket {
	rows := p.listenerRows()
	for _, g := range p.allGuests() {
		if row := g.server.Load(); row != nil {
			rows = append(rows, *row)
		}
	}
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
			row := serverRow(conn)
			row.ID, row.Database, row.ApplicationName, row.ConnectTime = db.hubID, db.name, listenerName, since
			rows = append(rows, row)
		}
	}
	return rows
}

func serverRow(conn *backend.Conn) stats.Socket {
	return stats.Socket{
		User: conn.User, State: stats.StateActive, RemotePID: int(conn.PID), TLS: conn.TLS,
		Remote: conn.Net.RemoteAddr(), Local: conn.Net.LocalAddr(), FD: netio.Descriptor(conn.Net),
	}
}

func (s *server) row() stats.Socket {
	row := serverRow(s.login)
	row.ID, row.Database, row.State = s.id, s.group.database.name, stats.StateIdle
	row.ConnectTime, row.CloseNeeded, row.Unsent = s.since, s.slot.CloseNeeded(), s.conn.Backlog()
	s.mu.Lock()
	c, closing, releasedAt := s.client, s.closing, s.releasedAt
	row.PreparedStatements, row.RequestTime = s.statements, wallTime(releasedAt)
	s.mu.Unlock()
	switch cfg := s.group.proxy.config(); {
	case closing:
		row.State, row.CloseNeeded = stats.StateActive, true
	case s.convoying.Load():
		row.State = stats.StateActive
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

// Listeners returns a row for each listening socket.
func (p *Proxy) Listeners() (rows []stats.Socket) {
	for _, listener := range p.listeners {
		if fd := netio.Descriptor(listener); fd >= 0 {
			rows = append(rows, stats.Socket{FD: fd, Local: listener.Addr()})
		}
	}
	return rows
}
