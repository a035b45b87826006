package drivers

import (
	"errors"
	"fmt"
	"strconv"
	"testing"
	"testing/fstest"
	"time"

	"github.com/golang-migrate/migrate/v4"
	_ "github.com/golang-migrate/migrate/v4/database/postgres"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/lib/pq"
)

func TestPgx(t *testing.T) {
	bothWays(t, func(t *testing.T, r route) {
		useDatabaseSQL(t, r, "pgx")
		t.Run("listen", func(t *testing.T) { listenWithPgx(t, r) })
		t.Run("pool", func(t *testing.T) { copyAndBatchWithPgxpool(t, r) })
	})
}

func listenWithPgx(t *testing.T, r route) {
	ctx := deadline(t)
	var listeners []*pgx.Conn
	for i := range clients {
		listeners = append(listeners, r.connect(t))
		_, err := listeners[i].Exec(ctx, "LISTEN jobs")
		must(t, err)
	}
	_, err := r.connect(t).Exec(ctx, "SELECT pg_notify('jobs', $1)", "wake up")
	must(t, err)
	together(t, func(i int) error {
		heard, err := listeners[i].WaitForNotification(ctx)
		if err != nil {
			return err
		}
		return expect(heard.Payload, "wake up")
	})
}

func copyAndBatchWithPgxpool(t *testing.T, r route) {
	ctx := deadline(t)
	pool, err := pgxpool.New(ctx, r.url.String()+"&pool_max_conns="+strconv.Itoa(clients))
	must(t, err)
	defer pool.Close()
	together(t, func(i int) error {
		id, name := 2000+i, ""
		_, err := pool.CopyFrom(ctx, pgx.Identifier{"items"}, []string{"id", "name"}, pgx.CopyFromRows([][]any{{id, "copied"}}))
		var batch pgx.Batch
		batch.Queue("UPDATE items SET name = name || $2 WHERE id = $1", id, strconv.Itoa(i))
		batch.Queue("SELECT name FROM items WHERE id = $1", id).QueryRow(func(row pgx.Row) error { return row.Scan(&name) })
		return errors.Join(err, pool.SendBatch(ctx, &batch).Close(), expect(name, fmt.Sprint("copied", i)))
	})
}

func TestLibPq(t *testing.T) {
	bothWays(t, func(t *testing.T, r route) {
		useDatabaseSQL(t, r, "postgres")
		t.Run("listen", func(t *testing.T) { listenWithLibPq(t, r) })
	})
}

func listenWithLibPq(t *testing.T, r route) {
	ctx := deadline(t)
	var listeners []*pq.Listener
	for range clients {
		listener := pq.NewListener(r.url.String(), time.Second, time.Minute, nil)
		defer listener.Close()
		must(t, errors.Join(listener.Listen("jobs"), listener.Ping()))
		listeners = append(listeners, listener)
	}
	_, err := r.connect(t).Exec(ctx, "NOTIFY jobs, 'wake up'")
	must(t, err)
	together(t, func(i int) error {
		select {
		case heard := <-listeners[i].Notify:
			if heard == nil {
				return errors.New("the listener had to reconnect")
			}
			return expect(heard.Extra, "wake up")
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// Every replica of a service migrates as it starts, and only an advisory lock keeps them apart.
func TestGolangMigrate(t *testing.T) {
	files := fstest.MapFS{
		"1_orders.up.sql": {Data: []byte("CREATE TABLE orders (id serial PRIMARY KEY); INSERT INTO orders DEFAULT VALUES")},
		"2_total.up.sql":  {Data: []byte("BEGIN; ALTER TABLE orders ADD total int DEFAULT 7; COMMIT")},
	}
	bothWays(t, func(t *testing.T, r route) {
		together(t, func(int) error {
			source, err := iofs.New(files, ".")
			if err != nil {
				return err
			}
			m, err := migrate.NewWithSourceInstance("iofs", source, r.url.String())
			if err != nil {
				return err
			}
			defer m.Close()
			if err := m.Up(); !errors.Is(err, migrate.ErrNoChange) {
				return err
			}
			return nil
		})
		var state string
		must(t, r.connect(t).QueryRow(deadline(t), "SELECT concat_ws(' ', version, dirty, (SELECT sum(total) FROM orders)) FROM schema_migrations").Scan(&state))
		must(t, expect(state, "2 f 7"))
	})
}
