//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// ownMark tells the benchmark's statements from the pooler's in the server's log.
	ownMark    = "/* benchmark */"
	lightRead  = "SELECT n FROM beat " + ownMark
	lightWrite = "UPDATE beat SET n = n + 1 " + ownMark
	// checkMark is in the pooler's periodic check of the catalog.
	checkMark = "txid_current_snapshot"

	lightInterval = 50 * time.Millisecond
	// settlingTime lets a read of the catalog end that the first query did not wait for.
	settlingTime = 3 * time.Second
)

// catalogCost measures a fresh process as it meets w.pools databases, and then as w.workers of them get light traffic.
// The first query includes its login. The memory is the growth of the process, and lasts if it is still there at the end.
func (h *harness) catalogCost(ctx context.Context, e *endpoint, w workload) (result, error) {
	settings, err := pgconn.ParseConfig(e.url)
	if err != nil {
		return nil, err
	}
	before, err := e.resident()
	if err := errors.Join(err, e.resetPeak()); err != nil {
		return nil, err
	}
	logged := len(h.server.Log())
	conns, latencies := make([]*pgconn.PgConn, w.pools), make([]float64, w.pools)
	for i := range conns {
		settings.Database = fmt.Sprint("pool", i)
		start := time.Now()
		conns[i], err = pgconn.ConnectConfig(ctx, settings)
		if err != nil {
			return nil, err
		}
		defer conns[i].Close(ctx)
		if err := conns[i].Exec(ctx, lightRead).Close(); err != nil {
			return nil, err
		}
		latencies[i] = time.Since(start).Seconds() * 1e3
	}
	time.Sleep(settlingTime)
	reading, _ := poolersShare(h.server.Log()[logged:])
	r := result{firstQuery: quantile(latencies, 0.5), serverReading: reading.Seconds() * 1e3 / float64(w.pools)}

	r[watchingReads], r[checkRate], err = h.watchingCost(ctx, conns[:w.workers], lightRead)
	if err != nil {
		return nil, err
	}
	r[watchingWrites], _, err = h.watchingCost(ctx, conns[:w.workers], lightWrite)
	peak, peakErr := e.peakResident()
	after, afterErr := e.resident()
	r[peakGrowth], r[lastingGrowth] = float64(peak-before)/1e6, float64(after-before)/1e6
	return r, errors.Join(err, peakErr, afterErr)
}

// watchingCost repeats sql on each connection, and returns what the pooler's own statements cost the server meanwhile.
func (h *harness) watchingCost(ctx context.Context, conns []*pgconn.PgConn, sql string) (percent, checksInASecond float64, err error) {
	logged, began := len(h.server.Log()), time.Now()
	for time.Since(began) < time.Duration(h.seconds)*time.Second {
		for _, conn := range conns {
			if err := conn.Exec(ctx, sql).Close(); err != nil {
				return 0, 0, err
			}
		}
		time.Sleep(lightInterval)
	}
	took := time.Since(began).Seconds()
	spent, checks := poolersShare(h.server.Log()[logged:])
	return 100 * spent.Seconds() / took, float64(checks) / took, nil
}

// poolersShare adds up the durations in a server's log, the benchmark's own statements aside, and counts the checks.
func poolersShare(log string) (spent time.Duration, checks int) {
	for _, entry := range strings.Split(log, "duration: ")[1:] {
		var milliseconds float64
		var step string
		if _, err := fmt.Sscanf(entry, "%f ms %s", &milliseconds, &step); err != nil || strings.Contains(entry, ownMark) {
			continue
		}
		spent += time.Duration(milliseconds * float64(time.Millisecond))
		if step != "parse" && step != "bind" && strings.Contains(entry, checkMark) {
			checks++
		}
	}
	return spent, checks
}
