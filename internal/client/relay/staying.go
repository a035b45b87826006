package relay

import (
	"pooler/internal/observe/stats"
)

// Staying describes each client for the views of a newer process.
func (r *Relay) Staying() (rows []stats.Staying) {
	for _, c := range r.allClients() {
		row, linked, connected := c.staying()
		if !connected {
			continue
		}
		if activity, busy := c.activity(); busy {
			row.Activity = &activity
		}
		if linked != nil {
			row.Backend = new(linked.row())
		}
		rows = append(rows, row)
	}
	return rows
}

func (c *client) staying() (row stats.Staying, linked *Backend, connected bool) {
	row.Client = c.row()
	c.mu.Lock()
	defer c.mu.Unlock()
	row.PoolUser = c.route.Home().User
	if c.state.linked() {
		linked = c.backend
	}
	if c.pinnedLocked() {
		row.Pin = new(c.pinRowLocked(linked))
	}
	return row, linked, c.state != stateClosed
}

// Dismiss closes clients that cannot move, each at the end of its transaction, until at most keep of them are left. It
// returns how many that is.
func (t Takeover) Dismiss(keep int) (left int) {
	m := t.Relay.move.Load()
	for _, c := range t.Relay.allClients() {
		c.mu.Lock()
		stays := !c.state.ended() && !c.willMoveLocked() && !c.dismissed()
		c.mu.Unlock()
		switch {
		case !stays:
		case left < keep:
			left++
		default:
			m.dismissed.Store(c.id, true)
			c.update(nil)
		}
	}
	return left
}

// dismissed reports whether the client is to be closed at the end of its transaction, unless it can move.
func (c *client) dismissed() bool {
	if c.relay.draining.Load() {
		return true
	}
	m := c.relay.move.Load()
	if m == nil {
		return false
	}
	_, found := m.dismissed.Load(c.id)
	return found
}
