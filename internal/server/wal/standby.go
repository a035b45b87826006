package wal

import (
	"context"
	"errors"
	"strconv"
	"time"

	"pooler/internal/pool"
)

// While a round waits for a standby, it is asked again after pauses that grow from the first of these to the second.
const minPause, maxPause = 200 * time.Microsecond, 2 * time.Millisecond

// standbyState is when a standby was last asked.
type standbyState struct {
	sampledAt, timelineAt pool.Instant
	pause                 time.Duration
	// proven is the primary whose proof it has shown.
	proven *Host
}

// stepAsStandby asks for the replay position if that is due, and returns when it is next.
func (h *Host) stepAsStandby(ctx context.Context) (next pool.Instant, _ error) {
	t, s, now := h.tracker, &h.asStandby, pool.Now()
	t.mu.Lock()
	confirming, primary := h.confirming, t.primaryLocked()
	h.confirming = nil
	// With routing off no round waits, so a new position is a reason of its own.
	awaited := t.awaitsLocked(h) || len(h.lag.behind) > 0 && h.lag.askedAt > s.sampledAt && !h.keepsMissingLocked()
	interval := quietInterval
	if h.refusal != "" {
		interval, awaited = refusalInterval, false
	} else if len(h.lag.behind) > 0 {
		interval = busyInterval
	}
	timelineIsOld := s.timelineAt == 0 || now-s.timelineAt >= timelineInterval || h.follows != primary && now-s.timelineAt >= busyInterval
	checksTimeline := t.routing && primary != nil && timelineIsOld
	t.mu.Unlock()

	if checksTimeline {
		s.timelineAt = now
		if err := h.checkTimeline(ctx, primary); h.conn.Closed() {
			return 0, err
		}
	}
	if !awaited && len(confirming) == 0 && s.sampledAt != 0 && now < s.sampledAt+interval {
		s.pause = 0
		return min(s.sampledAt+interval, now+busyInterval), nil
	}
	s.sampledAt = now
	err := h.sample(ctx)
	if err == nil {
		for _, sampled := range confirming {
			close(sampled)
		}
	}
	s.pause = min(max(2*s.pause, minPause), maxPause)
	return pool.Now() + s.pause, h.noteOutcome(err)
}

// sample ends the Host once the server has been promoted, because it then keeps its last replay position.
func (h *Host) sample(ctx context.Context) error {
	const ageSQL = "COALESCE(pg_catalog.date_part('epoch',pg_catalog.now() OPERATOR(pg_catalog.-) pg_catalog.pg_last_xact_replay_timestamp()),0)"
	replaySQL := h.byVersion("pg_last_wal_replay_lsn", "pg_last_xlog_replay_location")
	values, err := h.query(ctx, "SELECT "+snapshotSQL+","+replaySQL+",pg_catalog.pg_is_in_recovery(),"+startedSQL+","+ageSQL, 5)
	if err != nil {
		return err
	}
	if values[2] != "t" {
		h.Close()
		return nil
	}
	xmin, _, snapshotErr := parseSnapshot(values[0])
	lsn, lsnErr := parseLSN(values[1])
	age, ageErr := strconv.ParseFloat(values[4], 64)
	if err := errors.Join(snapshotErr, lsnErr, ageErr); err != nil {
		return err
	}
	t := h.tracker
	t.mu.Lock()
	h.replay, h.startedWhen = replay{lsn, xmin, time.Duration(age * float64(time.Second))}, values[3]
	if primary := t.primaryLocked(); primary != nil {
		h.lag.follow(h.replay, primary)
	}
	t.unlockAndRelease()
	return nil
}
