package wal

import (
	"context"
	"errors"
	"strconv"
	"time"

	"pooler/internal/pool"
)

// With no read waiting, the primary is still asked, so that lags are known. That is more often while reads are routed.
const busyInterval, quietInterval = 50 * time.Millisecond, 500 * time.Millisecond

// primaryState is what a primary has said last.
type primaryState struct {
	askedAt  pool.Instant
	pageSize uint64
	snapshot string
	lsn      uint64
	// isolation is the default_transaction_isolation that it had at isolationAt.
	isolation   string
	isolationAt pool.Instant
}

// stepAsPrimary asks for the position if that is due, and returns when it is next.
func (h *Host) stepAsPrimary(ctx context.Context) (next pool.Instant, _ error) {
	if err := h.proveIfNeeded(ctx); err != nil {
		return 0, err
	}
	r, next := h.takeRound()
	if r == nil {
		return next, nil
	}
	p, err := h.askPosition(ctx)
	if err != nil {
		h.tracker.end(r)
	} else {
		h.tracker.answer(r, p)
		err = h.checkIsolation(ctx)
	}
	return 0, h.noteOutcome(err)
}

// takeRound returns the round to ask for now, or else when to look again.
func (h *Host) takeRound() (*round, pool.Instant) {
	t := h.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	now, interval := pool.Now(), quietInterval
	if now-t.usedAt < time.Second && t.usedAt != 0 {
		interval = busyInterval
	}
	if h.refusal != "" {
		interval = refusalInterval
	}
	r, due := t.next, h.asPrimary.askedAt+interval
	switch {
	case t.primaryLocked() != h || !t.hasStandbyLocked():
		return nil, now + busyInterval
	case r != nil && len(r.waiters) < r.enough && now < r.askBy:
		return nil, r.askBy
	case r == nil && now < due && h.asPrimary.askedAt != 0:
		return nil, due
	case r == nil:
		r = t.newRoundLocked()
	}
	t.next = nil
	if now >= due || h.asPrimary.askedAt == 0 {
		r.routine, h.asPrimary.askedAt = true, now
	}
	return r, 0
}

// askPosition uses the insert position, since the flush position lacks asynchronous commits. The snapshot is taken before
// that is read, so while it stays the same nothing has committed, and the earlier position is still enough.
func (h *Host) askPosition(ctx context.Context) (Position, error) {
	s, p := &h.asPrimary, Position{primary: h, at: pool.Now()}
	if s.pageSize == 0 {
		values, err := h.query(ctx, "SHOW wal_block_size", 1)
		if err != nil {
			return p, err
		}
		if s.pageSize, _ = strconv.ParseUint(values[0], 10, 32); s.pageSize == 0 {
			return p, errors.New("the server gives no wal_block_size")
		}
	}
	values, err := h.query(ctx, "SELECT "+snapshotSQL+","+h.byVersion("pg_current_wal_insert_lsn", "pg_current_xlog_insert_location"), 2)
	if err != nil {
		return p, err
	}
	_, xmax, snapshotErr := parseSnapshot(values[0])
	insert, lsnErr := parseLSN(values[1])
	if err := errors.Join(snapshotErr, lsnErr); err != nil {
		return p, err
	}
	if values[0] != s.snapshot {
		s.snapshot, s.lsn = values[0], lastRecordEnd(insert, s.pageSize)
	}
	p.lsn, p.xmax = s.lsn, xmax
	return p, nil
}
