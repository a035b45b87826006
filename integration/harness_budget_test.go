package integration

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"pooler/internal/testlab/pgtest"
)

const budgetMonitor = "application_name = 'pooler budget'"

// smallServer starts a server for this test alone. It reserves 3 connections, and the test's superuser holds 1.
func smallServer(t *testing.T, maxConnections int) *database {
	t.Helper()
	server, err := pgtest.Start(pgtest.Options{Settings: map[string]string{
		"autovacuum": "off", "max_connections": strconv.Itoa(maxConnections),
	}})
	must(t, err)
	t.Cleanup(server.Stop)
	must(t, server.Exec("postgres", "CREATE ROLE app LOGIN; CREATE ROLE other LOGIN IN ROLE app; ALTER DATABASE postgres OWNER TO app;"+schema))
	db := &database{t: t, server: server, name: "postgres"}
	db.admin = db.direct().as("postgres").connect()
	return db
}

func (db *database) refusals() (n int) {
	for _, words := range []string{"too many clients", "too many connections", "remaining connection slots"} {
		n += strings.Count(db.server.Log(), words)
	}
	return n
}

// occupy opens connections that avoid the pooler.
func (db *database) occupy(n int) (held []*client) {
	db.t.Helper()
	for range n {
		held = append(held, db.direct().as("other").connect())
	}
	return held
}

// budget reads a column of the only row of SHOW BUDGET. NULL, or no row, is -1.
func (p *pooler) budget(column string) int {
	p.t.Helper()
	rows := p.console().exec("SHOW BUDGET").rows()
	if len(rows) > 1 {
		p.t.Fatalf("SHOW BUDGET has several rows: %v", rows)
	}
	for _, r := range rows {
		if n, err := strconv.Atoi(r[column]); err == nil {
			return n
		}
	}
	return -1
}

func (p *pooler) awaitBudget(column string, want int) {
	p.t.Helper()
	eventually(p.t, "the budget's "+column, want, func() int { return p.budget(column) })
}

// load is a group of clients that each run one short query after another.
type load struct {
	t            *testing.T
	done         []atomic.Int64 // by client
	ending       atomic.Bool
	expectErrors atomic.Bool // The pooler is about to be killed, so errors are expected.
	running      sync.WaitGroup
}

func (g target) startLoad(clients int) *load {
	c := &load{t: g.t, done: make([]atomic.Int64, clients)}
	ctx, stop := context.WithCancel(context.Background())
	for i := range clients {
		c.running.Go(func() {
			if err := c.work(ctx, g, &c.done[i]); err != nil && !c.expectErrors.Load() {
				g.t.Errorf("a busy client of %s: %v", g.address(), err)
			}
		})
	}
	g.t.Cleanup(func() {
		c.expectErrors.Store(true)
		stop()
		c.stop()
	})
	return c
}

func (c *load) work(ctx context.Context, g target, done *atomic.Int64) error {
	conn, err := pgconn.Connect(ctx, g.url(""))
	if err != nil {
		return err
	}
	for ; err == nil && !c.ending.Load(); done.Add(1) {
		limited, stop := context.WithTimeout(ctx, 2*hangTimeout)
		err = conn.Exec(limited, "SELECT pg_sleep(0.05)").Close()
		stop()
	}
	_ = conn.Close(ctx) // the queries' errors are what matters
	return err
}

// awaitProgress waits until every client has run some more queries.
func (c *load) awaitProgress(queries int64) {
	c.t.Helper()
	goals := make([]int64, len(c.done))
	for i := range goals {
		goals[i] = c.done[i].Load() + queries
	}
	for i, goal := range goals {
		eventually(c.t, "a busy client is served", true, func() bool { return c.done[i].Load() >= goal })
	}
}

func (c *load) stop() {
	c.ending.Store(true)
	c.running.Wait()
}
