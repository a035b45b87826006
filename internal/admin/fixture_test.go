package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/observe/stats"
	"pooler/internal/proto"
)

// fakePooler is set up before the first query; only calls changes afterwards.
type fakePooler struct {
	pools            []stats.Pool
	clients, servers []stats.Socket
	pins             []stats.Pin
	holders          []stats.Holder
	advice           []stats.Advice
	budgets          []stats.Budget
	databases        []stats.Database
	traffic          []stats.Traffic
	settings         []stats.Setting
	users            []stats.User
	peers            []stats.Peer
	lists            stats.Lists
	hosts            []stats.DNSHost
	zones            []stats.DNSZone
	state            stats.RunState
	listeners        []stats.Socket

	exactColumns atomic.Bool

	warning string // of every Set
	calls   chan string
	// result, if set, gives the outcome of every action.
	result func(context.Context) error
}

func (f *fakePooler) Pools() []stats.Pool                { return f.pools }
func (f *fakePooler) Clients() []stats.Socket            { return f.clients }
func (f *fakePooler) Servers() []stats.Socket            { return f.servers }
func (f *fakePooler) Stateful() []stats.Stateful         { return nil }
func (f *fakePooler) Applications() []stats.Application  { return nil }
func (f *fakePooler) Hosts() []stats.Host                { return nil }
func (f *fakePooler) PrimaryReads() []stats.PrimaryReads { return nil }
func (f *fakePooler) Pins() []stats.Pin                  { return f.pins }
func (f *fakePooler) Holders() []stats.Holder            { return f.holders }
func (f *fakePooler) Advice() []stats.Advice             { return f.advice }
func (f *fakePooler) Databases() []stats.Database        { return f.databases }
func (f *fakePooler) Traffic() []stats.Traffic           { return f.traffic }
func (f *fakePooler) Settings() []stats.Setting          { return f.settings }
func (f *fakePooler) Users() []stats.User                { return f.users }
func (f *fakePooler) Peers() []stats.Peer                { return f.peers }
func (f *fakePooler) Lists() stats.Lists                 { return f.lists }
func (f *fakePooler) DNSHosts() []stats.DNSHost          { return f.hosts }
func (f *fakePooler) DNSZones() []stats.DNSZone          { return f.zones }
func (f *fakePooler) State() stats.RunState              { return f.state }
func (f *fakePooler) Listeners() []stats.Socket          { return f.listeners }

func (f *fakePooler) ExactColumns() bool           { return f.exactColumns.Load() }
func (f *fakePooler) FreshBudgets() []stats.Budget { return f.budgets }

func (f *fakePooler) Pause(ctx context.Context, db string) error { return f.do(ctx, "pause", db) }
func (f *fakePooler) Resume(db string) error                     { return f.do(context.Background(), "resume", db) }
func (f *fakePooler) Reconnect(db string) error                  { return f.do(context.Background(), "reconnect", db) }
func (f *fakePooler) Reload() error                              { return f.do(context.Background(), "reload", "") }
func (f *fakePooler) Shutdown(mode ShutdownMode)                 { f.calls <- fmt.Sprintf("shutdown(%d)", mode) }

func (f *fakePooler) PauseWithin(ctx context.Context, db string, timeout time.Duration) error {
	return f.do(ctx, "pause", db+","+timeout.String())
}

func (f *fakePooler) Blockers(string) stats.Blockers { return stats.Blockers{} }

func (f *fakePooler) Disable(db string) error                   { return f.do(context.Background(), "disable", db) }
func (f *fakePooler) Enable(db string) error                    { return f.do(context.Background(), "enable", db) }
func (f *fakePooler) Kill(ctx context.Context, db string) error { return f.do(ctx, "kill", db) }

func (f *fakePooler) KillClient(ctx context.Context, id uint64) error {
	return f.do(ctx, "killClient", fmt.Sprint(id))
}

func (f *fakePooler) Activity() []stats.Activity { return nil }
func (f *fakePooler) Queries() []stats.Query     { return nil }

func (f *fakePooler) KillUser(ctx context.Context, user string) error {
	return f.do(ctx, "killUser", user)
}

func (f *fakePooler) CancelClient(id uint64) error {
	return f.do(context.Background(), "cancelClient", fmt.Sprint(id))
}

func (f *fakePooler) WaitClose(ctx context.Context, db string) error {
	return f.do(ctx, "waitClose", db)
}

// Suspend gives result the lifetime.
func (f *fakePooler) Suspend(_, lifetime context.Context) error { return f.do(lifetime, "suspend", "") }

func (f *fakePooler) Set(name, value string) (string, error) {
	return f.warning, f.do(context.Background(), "set", name+":"+value)
}

func untilCanceled(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func (f *fakePooler) do(ctx context.Context, name, database string) error {
	f.calls <- name + "(" + database + ")"
	if f.result == nil {
		return nil
	}
	return f.result(ctx)
}

// fixture is a real driver logged in to a console.
type fixture struct {
	*testing.T
	driver   *pgx.Conn
	conn     *pgconn.PgConn
	console  *Console
	counters stats.Counters
	logged   []string
	pooler   *fakePooler
	access   atomic.Int64
	notices  []*pgconn.Notice
	stop     context.CancelCauseFunc
	served   chan error
}

func connect(t *testing.T, pooler *fakePooler) *fixture {
	t.Helper()
	pooler.calls = make(chan string, 100)
	ctx, stop := context.WithCancelCause(t.Context())
	f := &fixture{T: t, pooler: pooler, stop: stop, served: make(chan error, 1)}
	f.access.Store(int64(AdminAccess))
	client, server := net.Pipe()
	t.Cleanup(func() { client.Close() })
	go func() {
		defer server.Close()
		f.served <- f.serve(ctx, server)
	}()

	config, err := pgx.ParseConfig("host=127.0.0.1 user=operator dbname=pgbouncer sslmode=disable")
	if err != nil {
		t.Fatal(err)
	}
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) { return client, nil }
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { f.notices = append(f.notices, notice) }
	f.driver, err = pgx.ConnectConfig(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	f.conn = f.driver.PgConn()
	return f
}

func (f *fixture) serve(ctx context.Context, conn net.Conn) error {
	if _, err := pgproto3.NewBackend(conn, conn).ReceiveStartupMessage(); err != nil {
		return err
	}
	h := proto.NewHandshake(conn)
	f.console = NewConsole(h, f.pooler, func() Access { return Access(f.access.Load()) }, &f.counters,
		func(name string) { f.logged = append(f.logged, name) })
	h.Queue(&pgproto3.AuthenticationOk{})
	for _, setting := range Parameters() {
		h.Queue(&pgproto3.ParameterStatus{Name: setting.Name, Value: setting.Value})
	}
	h.Queue(&pgproto3.ReadyForQuery{TxStatus: 'I'})
	if err := h.Flush(); err != nil {
		return err
	}
	return f.console.Serve(ctx)
}

func (f *fixture) exec(query string) ([]*pgconn.Result, error) {
	return f.conn.Exec(f.Context(), query).ReadAll()
}

func (f *fixture) succeeds(query string) []*pgconn.Result {
	f.Helper()
	results, err := f.exec(query)
	if err != nil {
		f.Fatalf("%q: %v", query, err)
	}
	return results
}

func (f *fixture) fails(query, code string) pgconn.PgError {
	f.Helper()
	_, err := f.exec(query)
	return f.wantCode(err, code)
}

func (f *fixture) wantCode(err error, code string) pgconn.PgError {
	f.Helper()
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || refusal.Code != code {
		f.Fatalf("got %v, want SQLSTATE %s", err, code)
	}
	return *refusal
}

// wantCalls checks the actions since the last check.
func (f *fixture) wantCalls(want string) {
	f.Helper()
	var got string
	for len(f.pooler.calls) > 0 {
		got += <-f.pooler.calls
	}
	if got != want {
		f.Errorf("the pooler was told %q, want %q", got, want)
	}
}
