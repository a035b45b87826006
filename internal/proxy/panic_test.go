package proxy

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"pooler/internal/config"
	"pooler/internal/process/listen"
	"pooler/internal/proto"
	"pooler/internal/session"
	"pooler/internal/testlab/pgtest"
)

// panicRig is a pooler in this process, where a test can damage a client's state. Its pool has two backends.
type panicRig struct {
	t     *testing.T
	ctx   context.Context
	proxy *Proxy
	port  int
	logs  *observer.ObservedLogs
}

func newPanicRig(t *testing.T, server *pgtest.Server) *panicRig {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(stop)
	r := &panicRig{t: t, ctx: ctx}
	var err error
	r.port, err = pgtest.FreePort()
	r.must(err)
	cfg, err := config.Load(config.Source{
		URL:     server.URL("postgres", "postgres"),
		Environ: []string{"POOLER_LISTEN_PORT=" + strconv.Itoa(r.port), "POOLER_DEFAULT_POOL_SIZE=2"},
	})
	r.must(err)
	var core zapcore.Core
	core, r.logs = observer.New(zap.WarnLevel)
	log := zap.New(core, zap.Hooks(func(entry zapcore.Entry) error {
		if entry.Message == "login failed" {
			panic("a fault on the login path")
		}
		return nil
	}))
	listeners, err := listen.Open(cfg, log)
	r.must(err)
	prepared, err := Prepare(cfg)
	r.must(err)
	r.proxy = prepared.Start(listeners, nil, log, func(*config.Config) {})
	t.Cleanup(func() {
		r.proxy.stop(shuttingDown())
		<-r.proxy.Done()
	})
	return r
}

func (r *panicRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *panicRig) url(database string) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s?sslmode=disable", r.port, database)
}

// begin logs in and keeps a backend.
func (r *panicRig) begin() *pgconn.PgConn {
	r.t.Helper()
	conn, err := pgconn.Connect(r.ctx, r.url("postgres"))
	r.must(err)
	r.t.Cleanup(func() { _ = conn.Close(r.ctx) })
	r.must(conn.Exec(r.ctx, "BEGIN").Close())
	return conn
}

// damage waits until the client's session is in that state, and wipes it, so that its next bytes cause a panic.
func (r *panicRig) damage(conn *pgconn.PgConn, state session.Activity) {
	r.proxy.mu.Lock()
	c := r.proxy.clients[cancelKey{conn.PID(), conn.SecretKey()}.index()]
	r.proxy.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.session.Activity() != state {
		c.awaitChange(r.ctx.Done())
		r.must(r.ctx.Err())
	}
	c.session = session.Session{}
}

func (r *panicRig) expectInternalError(err error) {
	r.t.Helper()
	var failure *pgconn.PgError
	if !errors.As(err, &failure) || failure.Severity != "FATAL" || failure.Code != proto.InternalError {
		r.t.Fatalf("the damaged client got %v, want FATAL %s", err, proto.InternalError)
	}
}

func TestAPanicEndsOnlyItsConnection(t *testing.T) {
	server, err := pgtest.Start(pgtest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)

	for name, provoke := range map[string]func(r *panicRig, bystander *pgconn.PgConn){
		"in a login": func(r *panicRig, _ *pgconn.PgConn) {
			if _, err := pgconn.Connect(r.ctx, r.url("absent")); err == nil {
				r.t.Fatal("the login worked")
			}
		},
		"in the client's goroutine": func(r *panicRig, _ *pgconn.PgConn) {
			victim := r.begin()
			r.damage(victim, session.IdleInTransaction)
			r.expectInternalError(victim.Exec(r.ctx, "SELECT 1").Close())
		},
		"in the backend's goroutine": func(r *panicRig, bystander *pgconn.PgConn) {
			r.must(bystander.Exec(r.ctx, "SELECT pg_advisory_lock(1)").Close())
			victim := r.begin()
			result := victim.Exec(r.ctx, "SELECT pg_advisory_xact_lock(1)")
			r.damage(victim, session.Running)
			r.must(bystander.Exec(r.ctx, "SELECT pg_advisory_unlock(1)").Close())
			r.expectInternalError(result.Close())
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPanicRig(t, server)
			bystander := r.begin()
			provoke(r, bystander)

			r.begin() // needs the place in the pool that the victim had
			r.must(bystander.Exec(r.ctx, "SAVEPOINT still_in_its_transaction; COMMIT").Close())
			// A refused login hears its error before the panic is logged.
			for r.logs.FilterFieldKey("panic").Len() == 0 {
				r.must(r.ctx.Err())
				time.Sleep(time.Millisecond)
			}
			if n := r.logs.FilterFieldKey("panic").Len(); n != 1 {
				t.Errorf("%d panics were logged, want 1", n)
			}
		})
	}
}
