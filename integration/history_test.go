package integration

import (
	"context"
	"flag"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

var historyReads = flag.Int64("history-reads", 10_000, "how many reads the history check makes")

// history has writers that each raise a counter of their own, and readers that compare it with what had been acknowledged
// before they asked.
type history struct {
	t            *testing.T
	acknowledged [4]atomic.Int64
	// primary is the URL at which direct writers connect.
	primary                 atomic.Pointer[string]
	reads, stale, onStandby atomic.Int64
	primaryPort             atomic.Int64
	// mayFail is set once the primary is going to be killed.
	mayFail atomic.Bool
}

// keep runs a step again and again, on a new connection after each failure.
func (h *history) keep(ctx context.Context, url func() string, step func(*pgconn.PgConn) error) {
	for ctx.Err() == nil {
		conn, err := pgconn.Connect(ctx, url())
		for err == nil {
			err = step(conn)
		}
		if conn != nil {
			conn.Conn().Close()
		}
		if ctx.Err() == nil && !h.mayFail.Load() {
			h.t.Errorf("a client failed: %v", err)
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (h *history) write(ctx context.Context, conn *pgconn.PgConn, id int) error {
	sql := fmt.Sprintf("UPDATE counters SET n = n + 1 WHERE id = %d RETURNING n", id)
	// An asynchronous commit may be lost in a failover, so those end before it.
	if id%2 == 1 && !h.mayFail.Load() {
		sql = "SET LOCAL synchronous_commit = off; " + sql
	}
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return err
	}
	n, err := strconv.ParseInt(string(results[len(results)-1].Rows[0][0]), 10, 64)
	h.acknowledged[id].Store(n)
	time.Sleep(10 * time.Millisecond)
	return err
}

func (h *history) read(ctx context.Context, conn *pgconn.PgConn, id int) error {
	least := h.acknowledged[id].Load()
	result := conn.ExecParams(ctx, "SELECT n, port() FROM counters WHERE id = $1", asBytes([]string{strconv.Itoa(id)}), nil, nil, nil).Read()
	if result.Err != nil {
		return result.Err
	}
	n, err := strconv.ParseInt(string(result.Rows[0][0]), 10, 64)
	if n < least {
		h.stale.Add(1)
	}
	if string(result.Rows[0][1]) != strconv.FormatInt(h.primaryPort.Load(), 10) {
		h.onStandby.Add(1)
	}
	h.reads.Add(1)
	return err
}

// advance waits for so many more reads, and for every writer to write again.
func (h *history) advance(phase string, reads int64) {
	h.t.Helper()
	before, onStandby := h.reads.Load(), h.onStandby.Load()
	for id := range h.acknowledged {
		goal := h.acknowledged[id].Load() + 2
		eventually(h.t, "a writer goes on "+phase, true, func() bool { return h.acknowledged[id].Load() >= goal })
	}
	for done := before; done < before+reads; done = h.reads.Load() {
		eventually(h.t, "readers go on "+phase, true, func() bool { return h.reads.Load() > done })
	}
	h.t.Logf("%s: %d reads, %d on standbys, %d stale so far", phase, h.reads.Load()-before, h.onStandby.Load()-onStandby, h.stale.Load())
}

func checkHistory(t *testing.T, consistency string, total int64) *history {
	c := startCluster(t, "")
	configure := func(db *database, name, value string) {
		db.admin.exec("ALTER SYSTEM SET " + name + " = '" + value + "'")
		db.admin.exec("SELECT pg_reload_conf()")
	}
	configure(c.db, "synchronous_standby_names", "ANY 1 (*)")
	p := c.startRouting(nil, table{"read_consistency": consistency, "replica_wait": 0.02, "max_replica_lag": 3600})
	h := &history{t: t}
	h.primary.Store(new(c.db.direct().url("")))
	h.primaryPort.Store(int64(c.primary.Port))
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	pooled := func() string { return p.url("") }
	for id, url := range []func() string{pooled, pooled, func() string { return *h.primary.Load() }, func() string { return *h.primary.Load() }} {
		clients.Go(func() { h.keep(ctx, url, func(conn *pgconn.PgConn) error { return h.write(ctx, conn, id) }) })
		for range 4 {
			clients.Go(func() { h.keep(ctx, pooled, func(conn *pgconn.PgConn) error { return h.read(ctx, conn, id) }) })
		}
	}
	phase := total / 5
	h.advance("with both standbys", phase)
	c.pauseReplay()
	h.advance("with replay paused", phase)
	c.resumeReplay()
	second := c.on(c.second)
	configure(second, "recovery_min_apply_delay", "30ms")
	h.advance("with replay delayed", phase)
	c.second.Stop()
	h.advance("with a standby killed", phase)

	h.mayFail.Store(true)
	h.advance("with only synchronous commits", 0)
	c.primary.Stop()
	must(t, c.standby.Promote())
	h.primaryPort.Store(int64(c.standby.Port))
	h.primary.Store(new(c.on(c.standby).direct().url("")))
	h.advance("after the promotion", phase)
	return h
}

func TestNoStrongReadIsStale(t *testing.T) {
	t.Parallel()
	h := checkHistory(t, "strong", *historyReads)
	equal(t, "stale reads", h.stale.Load(), 0)
	equal(t, "some reads ran on standbys", h.onStandby.Load() > 0, true)
}

func TestTheHistoryCheckFindsStaleEventualReads(t *testing.T) {
	t.Parallel()
	equal(t, "some reads were stale", checkHistory(t, "eventual", 2000).stale.Load() > 0, true)
}
