package relay

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"pooler/internal/client/cancelkey"
	"pooler/internal/client/login"
	"pooler/internal/config"
	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/process/listen"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/registry"
	"pooler/internal/server/topology"
	"pooler/internal/server/upstream"
	"pooler/internal/server/wal"
	"pooler/internal/session"
	"pooler/internal/testlab/pgtest"
)

// panicRig is a pooler in this process, where a test can damage a client's state. Its pool has two backends.
type panicRig struct {
	t     *testing.T
	ctx   context.Context
	relay *Relay
	port  int
	logs  *observer.ObservedLogs
	// panicAt is the message of the log entry that panics next.
	panicAt atomic.Value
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
	core, r.logs = observer.New(zap.InfoLevel)
	log := zap.New(core, zap.Hooks(func(entry zapcore.Entry) error {
		if r.panicAt.CompareAndSwap(entry.Message, "") {
			panic("a fault at " + entry.Message)
		}
		return nil
	}))
	listeners, err := listen.Open(cfg, log)
	r.must(err)
	pooler, err := instance.New(cfg)
	r.must(err)
	pooler.Log = log
	keys, admitted := new(cancelkey.Table), new(login.Admitted)
	servers := upstream.New(pooler, keys)
	pools := registry.New(pooler, servers, func(p *registry.Pool, conn *backend.Conn, at topology.Endpoint, standby *wal.Host) pool.Conn {
		return r.relay.NewBackend(p, conn, at, standby)
	})
	r.relay = New(pooler, pools, keys, admitted)
	pools.Configure(pooler.Config(), r.relay.Reroute)
	login.NewAcceptor(pooler, listeners, admitted, login.Handlers{
		Demand:    pools.Demand,
		AuthQuery: pools.AuthQuery, CheckPassword: pools.CheckPassword, Suspension: pools.Suspension, Client: r.relay.StartClient,
	}).Start()
	t.Cleanup(func() {
		listen.Close(listeners)
		pools.Close(context.Background())
		pooler.Stop(nil)
		servers.Budget.Close()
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
	r.must(conn.Exec(r.ctx, "BEGIN; SELECT 1").Close())
	return conn
}

// damage waits until the client's session is in that state, and wipes it, so that its next bytes cause a panic.
func (r *panicRig) damage(conn *pgconn.PgConn, state session.Activity) {
	c := r.relay.keys.FindAny(conn.PID()).(*client)
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.session.Activity() != state {
		c.awaitChangeLocked(r.ctx.Done())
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
			r.panicAt.Store("login failed")
			if _, err := pgconn.Connect(r.ctx, r.url("absent")); err == nil {
				r.t.Fatal("the login worked")
			}
		},
		"in the client's goroutine": func(r *panicRig, _ *pgconn.PgConn) {
			victim := r.begin()
			r.damage(victim, session.IdleInTransaction)
			r.expectInternalError(victim.Exec(r.ctx, "SELECT 1").Close())
		},
		"in a backend's start": func(r *panicRig, _ *pgconn.PgConn) {
			victim, err := pgconn.Connect(r.ctx, r.url("postgres"))
			r.must(err)
			r.panicAt.Store("server connected")
			// The pool has a backend that works, so it dials again.
			r.must(victim.Exec(r.ctx, "SELECT 1").Close())
		},
		"in a backend's close": func(r *panicRig, _ *pgconn.PgConn) {
			r.panicAt.Store("server disconnected")
			r.must(r.begin().Close(r.ctx))
		},
		"in a backend's read, with no client": func(r *panicRig, _ *pgconn.PgConn) {
			last := r.begin()
			c := r.relay.keys.FindAny(last.PID()).(*client)
			c.mu.Lock()
			b := c.backend
			c.mu.Unlock()
			r.must(last.Exec(r.ctx, "COMMIT").Close())
			// A batch with no requests cannot take the answer to this Sync.
			b.batch.running.Store(true)
			b.conn.Send([]byte{proto.Sync, 0, 0, 0, 4})
			for b.closeReason.Load() == nil {
				r.must(r.ctx.Err())
				time.Sleep(time.Millisecond)
			}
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
