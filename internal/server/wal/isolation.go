package wal

import (
	"context"
	"time"

	"pooler/internal/pool"
)

// isolationInterval is how long a change of the primary's default isolation may go unnoticed.
const isolationInterval = time.Second

// IsolationChanges counts how often a reload of the primary has changed its default_transaction_isolation. A server does
// not report that setting to its clients.
func (t *Tracker) IsolationChanges() uint64 { return t.isolationChanges.Load() }

// checkIsolation asks the primary, if that is due. It fails only if the connection has.
func (h *Host) checkIsolation(ctx context.Context) error {
	t, s, now := h.tracker, &h.asPrimary, pool.Now()
	if s.isolationAt != 0 && now-s.isolationAt < isolationInterval {
		return nil
	}
	s.isolationAt = now
	t.mu.Lock()
	routing := t.routing
	t.mu.Unlock()
	if !routing {
		return nil
	}
	values, err := h.query(ctx, "SELECT reset_val FROM pg_catalog.pg_show_all_settings() WHERE name OPERATOR(pg_catalog.=) 'default_transaction_isolation'", 1)
	if err != nil && h.conn.Closed() {
		return err
	}
	if err == nil && values[0] != s.isolation {
		if s.isolation != "" {
			t.isolationChanges.Add(1)
		}
		s.isolation = values[0]
	}
	return nil
}
