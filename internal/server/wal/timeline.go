package wal

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Positions compare only within one timeline. After a promotion, a standby that still follows the old primary may be
// further along than the new one, and lack its commits.
//
// Without a privilege, a standby shows its timeline only in its control file, which can be minutes late. Until then it
// must show a proof: the primary commits or rolls back a few empty transactions at random, and only a server that has
// replayed those knows their outcomes.

const (
	timelineInterval = 2 * time.Second
	proofLength      = 32
)

// outcome is one transaction of a proof.
type outcome struct{ xid, status string }

// checkTimeline finds out whether the standby follows the primary.
func (h *Host) checkTimeline(ctx context.Context, primary *Host) error {
	follows, err := h.isOnTimelineOf(ctx, primary)
	t := h.tracker
	t.mu.Lock()
	if follows && !h.Ended() {
		h.follows = primary
	} else if err == nil {
		h.follows = nil
	}
	t.unlockAndRelease()
	return err
}

func (h *Host) isOnTimelineOf(ctx context.Context, primary *Host) (bool, error) {
	const sql = "SELECT system_identifier,GREATEST(timeline_id,min_recovery_end_timeline) " +
		"FROM pg_catalog.pg_control_system(),pg_catalog.pg_control_checkpoint(),pg_catalog.pg_control_recovery()"
	values, err := h.query(ctx, sql, 2)
	if h.conn.Closed() {
		return false, err
	}
	// A server that hides its timeline can still give the proof.
	if err == nil && primary.role.System != "" {
		timeline, _ := strconv.ParseUint(values[1], 10, 32) // A failure gives 0, which is no timeline.
		if values[0] != primary.role.System || timeline >= primary.role.Timeline {
			return values[0] == primary.role.System && timeline == primary.role.Timeline, nil
		}
	}
	return h.showsProofOf(ctx, primary)
}

func (h *Host) showsProofOf(ctx context.Context, primary *Host) (bool, error) {
	if h.asStandby.proven == primary || h.conn.MajorVersion() < 10 {
		return h.asStandby.proven == primary, nil
	}
	h.tracker.mu.Lock()
	proof := primary.proof
	primary.needsProof = proof == nil
	h.tracker.mu.Unlock()
	if proof == nil {
		primary.signal()
		return false, nil
	}
	var columns, want []string
	for _, o := range proof {
		columns = append(columns, "pg_catalog.txid_status("+o.xid+")")
		want = append(want, o.status)
	}
	// It is an error to ask about a transaction that the server has not reached.
	rows, err := h.rows(ctx, "SELECT "+strings.Join(columns, ",")+
		" WHERE pg_catalog.txid_snapshot_xmax("+snapshotSQL+") OPERATOR(pg_catalog.>) "+proof[len(proof)-1].xid)
	if slices.Equal(valuesOf(rows), want) {
		h.asStandby.proven = primary
	}
	return h.asStandby.proven == primary, err
}

// proveIfNeeded makes a primary's proof, once. Such a commit writes nothing else, so it waits for no disk or standby.
func (h *Host) proveIfNeeded(ctx context.Context) error {
	h.tracker.mu.Lock()
	needed := h.needsProof && h.proof == nil && h.refusal == ""
	h.tracker.mu.Unlock()
	if !needed {
		return nil
	}
	var sql strings.Builder
	proof := make([]outcome, proofLength)
	for i, order := range rand.Perm(proofLength) {
		end := "COMMIT"
		proof[i].status = "committed"
		if order%2 == 1 {
			end, proof[i].status = "ROLLBACK", "aborted"
		}
		sql.WriteString("BEGIN;SELECT pg_catalog.txid_current();" + end + ";")
	}
	xids, err := h.query(ctx, sql.String(), proofLength)
	for i := 0; i < len(xids) && err == nil; i++ {
		proof[i].xid = xids[i]
		_, err = strconv.ParseUint(xids[i], 10, 63)
	}
	if err != nil {
		_, _ = h.rows(ctx, "ROLLBACK") // A connection that has failed shows in the next query.
		return h.noteOutcome(err)
	}
	h.tracker.mu.Lock()
	defer h.tracker.mu.Unlock()
	h.proof = proof
	return nil
}
