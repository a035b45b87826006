package proxy

import (
	"cmp"
	"slices"

	"pooler/internal/observe/stats"
	"pooler/internal/pool"
)

// Pins returns a row for each client that keeps its backend between transactions, oldest first.
func (p *Proxy) Pins() []stats.Pin {
	var rows []stats.Pin
	for _, g := range p.groupsOf("") {
		for _, s := range g.allServers() {
			if c := s.linked(); c != nil {
				rows = c.appendPin(rows, s)
			}
		}
	}
	slices.SortFunc(rows, func(a, b stats.Pin) int { return cmp.Compare(b.Age, a.Age) })
	return rows
}

func (c *client) appendPin(rows []stats.Pin, s *server) []stats.Pin {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.server != s || !c.pinned() {
		return rows
	}
	reason, statement := s.state.Pin()
	return append(rows, stats.Pin{
		ClientID: c.id, Database: s.group.database.name, User: c.route.user, ApplicationName: c.applicationName(),
		Remote: c.remote, ServerPID: int(s.login.PID), Reason: reason, Age: pool.Now() - c.clock.pinnedAt,
		Statement: statement,
	})
}
