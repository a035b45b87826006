package relay

import (
	"cmp"
	"slices"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/process/logging"
	"pooler/internal/session"
)

// Activity returns a row for each client that runs a statement, waits or holds a backend, the longest in its state first.
func (r *Relay) Activity() (rows []stats.Activity) {
	for _, c := range r.allClients() {
		if row, busy := c.activity(); busy {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b stats.Activity) int { return cmp.Compare(b.StateAge, a.StateAge) })
	return rows
}

func (c *client) activity() (row stats.Activity, busy bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.backend == nil && !c.state.waits() {
		return row, false
	}
	home, now := c.route.Home(), pool.Now()
	row = stats.Activity{
		ClientID: c.id, Database: home.Database, User: c.route.User, PoolUser: home.User, ApplicationName: c.applicationNameLocked(),
		Remote: c.origin.Remote, LoginPID: int(c.key.PID), Statement: c.statementLocked(),
	}
	if b := c.backend; b != nil {
		row.Server = logging.Address(b.login.Net.RemoteAddr())
		row.ServerPID = int(b.login.PID)
	}
	if c.backend != nil && c.route.Options.Mode == config.SessionMode {
		row.SessionAge = now - c.times.linkedAt
	}
	var since pool.Instant
	row.State, since = c.doingLocked()
	row.StateAge = now - since
	if c.times.transactionAt != 0 {
		row.TransactionAge = now - c.times.transactionAt
	}
	return row, true
}

func (c *client) doingLocked() (doing stats.Doing, since pool.Instant) {
	if c.state.waits() {
		return stats.DoingWait, cmp.Or(c.times.waitingAt, c.times.requestAt)
	}
	switch holding := c.holdingLocked(); {
	case holding == heldIdle, holding == heldOnStandby && c.session.Activity() == session.IdleInTransaction:
		return stats.DoingIdleInTransaction, c.times.activeAt
	case holding == heldPinned && c.route.Home().Settings().Mode == config.SessionMode:
		return stats.DoingSession, c.times.activeAt
	case holding == heldPinned:
		return stats.DoingPinned, c.times.activeAt
	}
	return stats.DoingQuery, cmp.Or(c.times.queryAt, c.times.linkedAt)
}
