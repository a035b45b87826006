package wal

import (
	"context"
	"errors"
	"slices"
	"time"

	"pooler/internal/pool"
	"pooler/internal/process/wait"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

// Host is one server, for as long as one connection to it has seen it in one role.
type Host struct {
	Endpoint topology.Endpoint

	tracker *Tracker
	conn    *backend.Conn
	role    topology.Role
	wake    chan struct{}
	done    chan struct{}
	// The goroutine in Use owns these two.
	asPrimary primaryState
	asStandby standbyState

	// rejected is set for a primary that must not be used, such as one that has been superseded.
	rejected bool
	// refusal is why the server does not tell its position, or is empty.
	refusal string
	// proof is a primary's, once a standby has needed one.
	proof       []outcome
	needsProof  bool
	replay      replay
	lag         lag
	follows     *Host // follows is the primary whose timeline a standby is known to replay, or nil.
	misses      int
	missedAt    pool.Instant
	confirming  []chan struct{}
	startedWhen string
}

// replay is how far a standby has come.
type replay struct {
	lsn, xmin uint64
	// age is that of the last commit that it has replayed, by its own clock.
	age time.Duration
}

func (r replay) reaches(p Position) bool {
	return r.lsn != 0 && p.primary != nil && (r.lsn >= p.lsn || r.xmin >= p.xmax)
}

// Use lends the Host its connection for a while. It makes the Host a topology.Following.
func (h *Host) Use(ctx context.Context, rejected bool, period time.Duration) error {
	h.tracker.mu.Lock()
	h.rejected = rejected
	h.tracker.mu.Unlock()
	until := pool.Now() + period
	timer := time.NewTimer(period)
	defer timer.Stop()
	for pool.Now() < until && !h.Ended() {
		step := h.stepAsPrimary
		if h.role.Standby {
			step = h.stepAsStandby
		}
		next, err := step(ctx)
		if err != nil {
			return err
		}
		timer.Reset(min(next, until) - pool.Now())
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-h.wake:
		case <-timer.C:
		}
	}
	return nil
}

// Rest forgets the lags. Nobody will see what the primary commits meanwhile, so a standby that has been behind for hours
// would otherwise seem to have just fallen behind.
func (h *Host) Rest() {
	h.tracker.mu.Lock()
	defer h.tracker.mu.Unlock()
	for _, each := range h.tracker.hosts {
		each.lag = lag{}
	}
}

// Close ends the Host. Those who wait for it are released.
func (h *Host) Close() {
	t := h.tracker
	t.mu.Lock()
	if !h.Ended() {
		close(h.done)
	}
	h.follows = nil
	t.hosts = slices.DeleteFunc(t.hosts, func(other *Host) bool { return other == h })
	t.unlockAndRelease()
}

// Ended reports whether Close has been called.
func (h *Host) Ended() bool { return wait.Closed(h.done) }

func (h *Host) signal() {
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// Covers reports whether the standby has everything up to a position.
func (h *Host) Covers(p Position) bool {
	h.tracker.mu.Lock()
	defer h.tracker.mu.Unlock()
	return h.coversLocked(p)
}

func (h *Host) coversLocked(p Position) bool { return h.follows == p.primary && h.replay.reaches(p) }

// Recent returns the latest position that the standby covers. It reports whether the standby lags by at most maxLag,
// and that position is from after a moment.
func (h *Host) Recent(maxLag time.Duration, after pool.Instant) (Position, bool) {
	h.tracker.mu.Lock()
	defer h.tracker.mu.Unlock()
	p := h.lag.covered
	return p, h.coversLocked(p) && p.at >= after && h.lag.at(pool.Now()) <= maxLag
}

// keepsMissingLocked reports whether reads have stopped waiting for the standby.
func (h *Host) keepsMissingLocked() bool {
	const allowed = 3
	return h.misses >= allowed
}

func (h *Host) statusLocked(now pool.Instant) Status {
	s := Status{Problem: h.refusal, Lag: h.lag.at(now), HasLag: h.role.Standby && h.replay.lsn != 0 && h.lag.askedAt != 0}
	if h.lag.covered.primary == nil {
		s.Lag = max(s.Lag, h.replay.age)
	}
	switch primary := h.tracker.primaryLocked(); {
	case s.Problem != "" || !h.role.Standby || !h.tracker.routing || primary == nil:
	case h.follows != primary:
		s.Problem = "it is not known to follow the primary"
	case h.keepsMissingLocked():
		s.Problem = "it has not caught up within replica_wait"
	}
	return s
}

// Confirm checks that a new connection is to the server that the Host follows, and that this has not restarted, which
// takes its replay back. An address may lead to several servers.
func (h *Host) Confirm(ctx context.Context, conn *backend.Conn) error {
	rows, err := conn.QueryWithoutDefaults(ctx, "SELECT "+startedSQL)
	if err != nil {
		return err
	}
	sampled := make(chan struct{})
	h.tracker.mu.Lock()
	h.confirming = append(h.confirming, sampled)
	h.tracker.mu.Unlock()
	h.signal()
	select {
	case <-sampled:
	case <-h.done:
		return errors.New("the connection that watches the standby has ended")
	case <-ctx.Done():
		return ctx.Err()
	}
	h.tracker.mu.Lock()
	defer h.tracker.mu.Unlock()
	if !slices.Equal(valuesOf(rows), []string{h.startedWhen}) {
		return errors.New("the standby's address leads to several servers: list each of them as a host")
	}
	return nil
}
