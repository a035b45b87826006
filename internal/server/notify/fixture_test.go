package notify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/zap"

	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/testlab/pgtest"
)

var server *pgtest.Server

func TestMain(m *testing.M) {
	var err error
	server, err = pgtest.Start(pgtest.Options{})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer server.Stop()
	m.Run()
}

// fixture is a hub, and a direct connection to its database.
type fixture struct {
	*testing.T
	hub    *Hub
	direct *pgconn.PgConn
	dials  atomic.Int32
}

func setUp(t *testing.T) *fixture {
	t.Helper()
	direct, err := pgconn.Connect(t.Context(), server.URL("postgres", "postgres"))
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{T: t, hub: NewHub(zap.NewNop()), direct: direct}
	t.Cleanup(func() {
		f.hub.Break(errors.New("the test is over"))
		f.until("the hub has stopped", f.stopped)
		direct.Close(context.Background())
	})
	return f
}

func (f *fixture) stopped() bool {
	f.hub.mu.Lock()
	defer f.hub.mu.Unlock()
	return !f.hub.running
}

func (f *fixture) dialAs(user string) Dialer {
	return func(ctx context.Context) (*backend.Conn, error) {
		f.dials.Add(1)
		return backend.Dial(ctx, backend.Target{
			Host: server.Host, Port: server.Port, Database: "postgres", User: user,
			Settings: []proto.Setting{{Name: "client_encoding", Value: "SQL_ASCII"}, {Name: "application_name", Value: "hub"}},
		})
	}
}

// exec returns the last statement's first value, if it has one.
func (f *fixture) exec(sql string) string {
	f.Helper()
	results, err := f.direct.Exec(f.Context(), sql).ReadAll()
	if err != nil {
		f.Fatalf("%s: %v", sql, err)
	}
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}

// activity evaluates expression over the hub's server processes.
func (f *fixture) activity(expression string) string {
	f.Helper()
	return f.exec("SELECT " + expression + " FROM pg_stat_activity WHERE application_name = 'hub'")
}

func (f *fixture) until(what string, condition func() bool) {
	f.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (f *fixture) subscribe(l *recorder, channels ...string) {
	f.hub.Subscribe(l, channels, f.dialAs("postgres"))
}

func (f *fixture) listener(channels ...string) *recorder {
	f.Helper()
	l := new(recorder)
	f.subscribe(l, channels...)
	f.expect(l, "subscribed")
	return l
}

// expect takes l's next events.
func (f *fixture) expect(l *recorder, want ...string) {
	f.Helper()
	var got []string
	f.until(fmt.Sprintf("%.100s", strings.Join(want, ", ")), func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		got, l.events = append(got, l.events...), nil
		return len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		f.Fatalf("got %q, want %q", got, want)
	}
}

type recorder struct {
	mu     sync.Mutex
	events []string
	pid    uint32
}

func (l *recorder) record(event string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, event)
}

func (l *recorder) Notify(batch []Notification) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range batch {
		l.events, l.pid = append(l.events, n.Channel+":"+n.Payload), n.PID
	}
}

func (l *recorder) Subscribed() { l.record("subscribed") }

func (l *recorder) Lost(err error) {
	if refusal, ok := errors.AsType[*proto.Error](err); ok {
		l.record("lost " + refusal.Code)
	} else {
		l.record("lost " + err.Error())
	}
}
