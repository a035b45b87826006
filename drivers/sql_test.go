package drivers

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
)

// sqlClients holds one connection from a database/sql pool for each client.
type sqlClients struct {
	ctx   context.Context
	conns []*sql.Conn
}

// useDatabaseSQL runs the scenarios that pgx and lib/pq share.
func useDatabaseSQL(t *testing.T, r route, driver string) {
	for name, scenario := range map[string]func(sqlClients, *testing.T){
		"migration": sqlClients.migrateUnderALock,
		"prepared":  sqlClients.prepareAcrossAlterTable,
		"cursor":    sqlClients.fetchFromHeldCursor,
		"setting":   sqlClients.keepOwnSetting,
		"timeout":   sqlClients.timeOut,
		"cancel":    sqlClients.cancel,
	} {
		t.Run(name, func(t *testing.T) {
			db, err := sql.Open(driver, r.url.String())
			must(t, err)
			defer db.Close()
			c := sqlClients{ctx: deadline(t)}
			for range clients {
				conn, err := db.Conn(c.ctx)
				must(t, err)
				defer conn.Close()
				c.conns = append(c.conns, conn)
			}
			scenario(c, t)
		})
	}
}

func (c sqlClients) exec(client int, query string, args ...any) error {
	_, err := c.conns[client].ExecContext(c.ctx, query, args...)
	return err
}

func (c sqlClients) gets(client int, want, query string, args ...any) error {
	var got string
	if err := c.conns[client].QueryRowContext(c.ctx, query, args...).Scan(&got); err != nil {
		return err
	}
	return expect(got, want)
}

func sqlState(err error) string {
	var failure interface{ SQLState() string }
	if errors.As(err, &failure) {
		return failure.SQLState()
	}
	return fmt.Sprint(err)
}

func (c sqlClients) migrateUnderALock(t *testing.T) {
	together(t, func(i int) error {
		return errors.Join(
			c.exec(i, "SELECT pg_advisory_lock($1)", 42),
			c.exec(i, "CREATE TABLE IF NOT EXISTS versions (n int PRIMARY KEY)"),
			c.exec(i, "INSERT INTO versions SELECT count(*) FROM versions"),
			c.gets(i, "true", "SELECT pg_advisory_unlock($1)", 42))
	})
	must(t, c.gets(0, strconv.Itoa(clients), "SELECT count(*) FROM versions"))
}

func (c sqlClients) prepareAcrossAlterTable(t *testing.T) {
	const query = "SELECT * FROM items WHERE id = $1"
	statements := make([]*sql.Stmt, clients)
	together(t, func(i int) (err error) {
		statements[i], err = c.conns[i].PrepareContext(c.ctx, query)
		if err != nil {
			return err
		}
		var id, name string
		return errors.Join(statements[i].QueryRowContext(c.ctx, i+1).Scan(&id, &name), expect(name, fmt.Sprint("item ", i+1)))
	})
	must(t, c.exec(0, "ALTER TABLE items ADD price int DEFAULT 7"))
	together(t, func(i int) error {
		var id, name, price string
		return errors.Join(
			expect(sqlState(statements[i].QueryRowContext(c.ctx, i+1).Scan(&id, &name)), "0A000"),
			statements[i].Close(),
			c.conns[i].QueryRowContext(c.ctx, query, i+1).Scan(&id, &name, &price),
			expect(price, "7"))
	})
}

func (c sqlClients) fetchFromHeldCursor(t *testing.T) {
	must(t, c.exec(0, "DECLARE ids CURSOR WITH HOLD FOR SELECT id FROM items ORDER BY id"))
	for n := range 5 {
		together(t, func(i int) error {
			return c.gets(i, "0", "SELECT count(*) - $1 FROM pg_cursors WHERE name = 'ids'", max(0, 1-i))
		})
		must(t, c.gets(0, strconv.Itoa(n+1), "FETCH ids"))
	}
	must(t, c.exec(0, "CLOSE ids"))
}

func (c sqlClients) keepOwnSetting(t *testing.T) {
	together(t, func(i int) error { return c.exec(i, "SELECT set_config('app.tenant', $1, false)", strconv.Itoa(i)) })
	for range 5 {
		together(t, func(i int) error { return c.gets(i, strconv.Itoa(i), "SELECT current_setting('app.tenant')") })
	}
}

func (c sqlClients) timeOut(t *testing.T) {
	together(t, func(i int) error { return c.exec(i, "SET statement_timeout = 500") })
	together(t, func(i int) error { return expect(sqlState(c.exec(i, "SELECT pg_sleep(600)")), "57014") })
}

// cancel gives up on queries that run and on queries that wait. bothWays checks that none runs on.
func (c sqlClients) cancel(t *testing.T) {
	together(t, func(i int) error {
		ctx, cancel := context.WithTimeout(c.ctx, 500*time.Millisecond)
		defer cancel()
		_, err := c.conns[i].ExecContext(ctx, "SELECT pg_sleep(600)")
		if errors.Is(err, context.DeadlineExceeded) {
			return nil
		}
		return expect(sqlState(err), "57014")
	})
}
