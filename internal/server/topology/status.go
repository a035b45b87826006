package topology

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"pooler/internal/observe/stats"
	"pooler/internal/server/backend"
)

// history is what dials have shown of an endpoint, for display.
type history struct {
	// role is as the latest login was told, or empty.
	role    string
	reached bool
	err     string
	errAt   time.Time
}

// HostStatus is one endpoint's row, as far as the cluster knows it.
type HostStatus struct {
	Endpoint Endpoint
	stats.Host
}

// Hosts describes every endpoint, in the order of the list.
func (c *Cluster) Hosts() (rows []HostStatus) {
	c.mu.Lock()
	defer c.mu.Unlock()
	list := c.candidatesLocked()
	slices.SortFunc(list, func(a, b candidate) int {
		return cmp.Or(slices.Index(c.hosts, a.host)-slices.Index(c.hosts, b.host), a.Addr.Compare(b.Addr))
	})
	for _, choice := range list {
		past, state := choice.host.history[choice.Addr], cmp.Or(c.states[choice.Endpoint], new(endpointState))
		row := stats.Host{Name: choice.Host, Port: choice.Port, Role: past.role, Health: stats.HostUnknown, LastError: past.err, LastErrorAt: past.errAt}
		if choice.Addr.IsValid() {
			row.Addr = choice.Addr.String()
		}
		if state.role != nil {
			row.Role = roleName(state.role.standby)
		}
		switch {
		case state.connected:
			row.Health = stats.HostUp
		case choice.host.backoffs[choice.Addr] != nil, state.silent:
			row.Health = stats.HostDown
		case past.reached:
			row.Health = stats.HostUp
		}
		rows = append(rows, HostStatus{choice.Endpoint, row})
	}
	return rows
}

func roleName(standby bool) string {
	if standby {
		return stats.RoleStandby
	}
	return stats.RolePrimary
}

// NoteError keeps an error for the endpoint's row.
func (c *Cluster) NoteError(e Endpoint, reason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h := find(c.hosts, e.Host, e.Port); h != nil {
		h.noteError(e.Addr, reason)
	}
}

func (h *host) noteError(addr netip.Addr, reason string) {
	past := h.history[addr]
	past.err, past.errAt = reason, time.Now()
	h.history[addr] = past
}

func (h *host) noteLogin(addr netip.Addr, conn *backend.Conn) {
	past := h.history[addr]
	past.reached = true
	for _, parameter := range conn.Parameters {
		if parameter.Name == "in_hot_standby" {
			past.role = roleName(parameter.Value == "on")
		}
	}
	h.history[addr] = past
}

// IsSilent reports whether the endpoint has stopped answering its watcher.
func (c *Cluster) IsSilent(e Endpoint) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.states[e] != nil && c.states[e].silent
}
