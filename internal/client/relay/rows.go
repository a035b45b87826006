package relay

import (
	"cmp"
	"slices"

	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/server/registry"
	"pooler/internal/server/upstream"
	"pooler/internal/session"
)

// Clients returns a row for each client.
func (r *Relay) Clients() (rows []stats.Socket) {
	for _, c := range r.allClients() {
		rows = append(rows, c.row())
	}
	return rows
}

func (c *client) row() stats.Socket {
	c.mu.Lock()
	defer c.mu.Unlock()
	row := c.origin.Row(c.id, c.route.Home().Database, c.route.User)
	row.ApplicationName, row.PreparedStatements = c.applicationNameLocked(), c.session.Statements()
	row.ConnectTime, row.RequestTime = c.connectedAt(), pool.WallTime(c.times.requestAt)
	row.Unread, row.Unsent = c.input.Len(), c.conn.Backlog()
	switch c.state {
	case stateActive, stateClosing, stateBatched:
		row.State, row.Link = stats.StateActive, c.backend.id
	case stateWaiting, stateAwaitingPin, stateAwaitingStandby:
		row.State, row.Wait = stats.StateWaiting, pool.Now()-c.times.waitingAt
	}
	return row
}

func (c *client) applicationNameLocked() string {
	if c.session.LoggingIn() {
		return c.session.Startup().Get(proto.ApplicationName)
	}
	return c.session.Parameters().Get(proto.ApplicationName)
}

// Backends returns a row for each backend, by pool.
func (r *Relay) Backends() map[*registry.Pool][]stats.Socket {
	rows := map[*registry.Pool][]stats.Socket{}
	for _, b := range r.allBackends() {
		rows[b.pool.Home()] = append(rows[b.pool.Home()], b.row())
	}
	return rows
}

func (b *Backend) row() stats.Socket {
	row := upstream.Row(b.login, b.id, b.pool.Database, b.since)
	row.CloseNeeded, row.Unsent = b.slot.CloseNeeded(), b.conn.Backlog()
	b.mu.Lock()
	closing, releasedAt := b.closing, b.releasedAt
	row.PreparedStatements, row.RequestTime = b.statements, pool.WallTime(releasedAt)
	b.mu.Unlock()
	describeLink := func(c *client, _ *Backend) {
		row.Link, row.ApplicationName = c.id, c.applicationNameLocked()
		row.RequestTime, row.PreparedStatements = pool.WallTime(c.times.requestAt), b.protocol.Statements()
		switch activity := c.session.Activity(); {
		case activity == session.Preparing, activity == session.Cleaning:
			row.State = stats.StateTested
		case activity == session.Idle && b.cancels > 0:
			row.State = stats.StateBeingCanceled
		}
	}
	switch cfg := b.relay.pooler.Config(); {
	case closing:
		row.CloseNeeded = true
	case b.batch.running.Load(), b.visitLink(describeLink):
	case cfg.ServerCheckQuery != "" && pool.Now()-releasedAt >= cfg.ServerCheckDelay:
		row.State = stats.StateUsed
	default:
		row.State = stats.StateIdle
	}
	return row
}

// CloseNeeded reports whether a backend of one database, or of any for "", is waiting to be closed.
func (r *Relay) CloseNeeded(database string) bool {
	return slices.ContainsFunc(r.allBackends(), func(b *Backend) bool {
		return (database == "" || database == b.pool.Database) && b.slot.CloseNeeded()
	})
}

// Pins returns a row for each client that keeps its backend between transactions, oldest first.
func (r *Relay) Pins() (rows []stats.Pin) {
	r.visitLinks(func(c *client, b *Backend) {
		if b.protocol.Pinned() {
			rows = append(rows, c.pinRowLocked(b))
		}
	})
	slices.SortFunc(rows, func(a, b stats.Pin) int { return cmp.Compare(b.Age, a.Age) })
	return rows
}

func (c *client) pinRowLocked(b *Backend) stats.Pin {
	reason, statement := b.protocol.Pin()
	return stats.Pin{
		ClientID: c.id, Database: b.pool.Database, User: c.route.User, ApplicationName: c.applicationNameLocked(),
		Remote: c.origin.Remote, ServerPID: int(b.login.PID), Reason: reason, Age: pool.Now() - c.times.pinnedAt, Statement: statement,
	}
}

func (r *Relay) visitLinks(visit func(*client, *Backend)) {
	for _, b := range r.allBackends() {
		b.visitLink(visit)
	}
}

// visitLink calls visit under the linked client's lock, and reports whether there is such a client.
func (b *Backend) visitLink(visit func(*client, *Backend)) bool {
	c := b.linked()
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.linkedToLocked(b) {
		visit(c, b)
	}
	return c.linkedToLocked(b)
}
