package notify

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"pooler/internal/server/backend"
)

func TestAThousandListenersShareOneConnectionAndHearInOrder(t *testing.T) {
	f := setUp(t)
	listeners := make([]recorder, 1000)
	var callers sync.WaitGroup
	for i := range listeners {
		callers.Go(func() { f.subscribe(&listeners[i], "all", fmt.Sprint("own", i)) })
	}
	callers.Wait()
	for i := range listeners {
		f.expect(&listeners[i], "subscribed")
	}
	f.exec("SELECT pg_notify('own' || i, 'x'), CASE WHEN i < 300 THEN pg_notify('all', i::text) END FROM generate_series(0, 999) i")
	for i := range listeners {
		var want []string
		for j := range listeners {
			if j == i {
				want = append(want, fmt.Sprint("own", i, ":x"))
			}
			if j < 300 {
				want = append(want, fmt.Sprint("all:", j))
			}
		}
		f.expect(&listeners[i], want...)
	}
	if count, dials := f.activity("count(*)"), f.dials.Load(); count != "1" || dials != 1 {
		t.Errorf("%s connections after %d dials", count, dials)
	}
}

func TestSubscribedFollowsWhatWasCommittedBeforeTheCall(t *testing.T) {
	f := setUp(t)
	f.listener("a", "b") // keeps both open, so that only the hub can tell who listens
	l, current, other := f.listener("a"), "a", "b"
	for i := range 200 {
		f.exec(fmt.Sprintf("NOTIFY a, '%d'; NOTIFY b, '%[1]d'", i))
		f.subscribe(l, other)
		f.expect(l, fmt.Sprint(current, ":", i), "subscribed")
		current, other = other, current
	}
	if l.pid != f.direct.PID() {
		t.Errorf("the sender is %d, want %d", l.pid, f.direct.PID())
	}
}

func TestChannelNamesStayText(t *testing.T) {
	f := setUp(t)
	for _, name := range []string{`a"; UNLISTEN *; --`, "Mixed Case", "*", `é\`, strings.Repeat("x", 63)} {
		l := f.listener(name, name)
		f.exec("SELECT pg_notify($$" + name + "$$, 'ü')")
		f.expect(l, name+":ü")
	}
}

func TestABadRequestFailsOnlyItsListener(t *testing.T) {
	f := setUp(t)
	bad := map[string]string{"": "42601", "\xff": "22021", "a\x00b": "42602", strings.Repeat("x", 64): "42602"}
	release := make(chan struct{}) // puts them all in one round trip
	good, others := new(recorder), map[string]*recorder{}
	f.hub.Subscribe(good, []string{"a"}, func(ctx context.Context) (*backend.Conn, error) {
		<-release
		return f.dialAs("postgres")(ctx)
	})
	for name := range bad {
		others[name] = new(recorder)
		f.subscribe(others[name], "a", name)
	}
	f.subscribe(good, "a", "b")
	close(release)
	f.expect(good, "subscribed", "subscribed")
	f.exec("NOTIFY a; NOTIFY b")
	f.expect(good, "a:", "b:")
	for name, code := range bad {
		f.expect(others[name], "lost "+code)
	}
}

func TestATerminatedBackendIsReportedToEveryListener(t *testing.T) {
	f := setUp(t)
	a, b := f.listener("a"), f.listener("b")
	f.activity("pg_terminate_backend(pid)")
	f.expect(a, "lost 57P01")
	f.expect(b, "lost 57P01")
	f.subscribe(a, "a")
	f.expect(a, "subscribed")
	f.exec("NOTIFY b; NOTIFY a")
	f.expect(a, "a:")
	f.expect(b)
}

func TestBreakNeverLeavesTwoConnections(t *testing.T) {
	f := setUp(t)
	f.exec("DROP ROLE IF EXISTS single; CREATE ROLE single LOGIN CONNECTION LIMIT 1")
	var previous *recorder
	for range 20 {
		l := new(recorder)
		f.hub.Break(errors.New("on purpose"))
		f.hub.Subscribe(l, []string{"a"}, f.dialAs("single"))
		f.expect(l, "subscribed")
		if previous != nil {
			f.expect(previous, "lost on purpose")
		}
		previous = l
	}
}

func TestAFailedDialAnswersEachCall(t *testing.T) {
	f := setUp(t)
	release := make(chan struct{})
	a, b, none := new(recorder), new(recorder), new(recorder)
	f.hub.Subscribe(a, []string{"a"}, func(context.Context) (*backend.Conn, error) {
		<-release
		return nil, errors.New("down")
	})
	f.subscribe(a, "b")
	f.subscribe(b, "b")
	f.subscribe(none)
	close(release)
	f.expect(a, "lost down", "lost down")
	f.expect(b, "lost down")
	f.expect(none, "subscribed")
	if dials := f.dials.Load(); dials != 0 {
		t.Errorf("%d more dials", dials)
	}
}

func TestARefusedUserDoesNotFailTheOthers(t *testing.T) {
	f := setUp(t)
	refused := new(recorder)
	f.hub.Subscribe(refused, []string{"a"}, f.dialAs("nobody"))
	f.listener("a")
	f.expect(refused, "lost 28000")
}

func TestTheLastLeaveEndsADial(t *testing.T) {
	f := setUp(t)
	l, dialing := new(recorder), make(chan struct{})
	f.hub.Subscribe(l, []string{"a"}, func(ctx context.Context) (*backend.Conn, error) {
		close(dialing)
		<-ctx.Done()
		return nil, ctx.Err()
	})
	<-dialing
	f.hub.Leave(l)
	f.until("the hub has stopped", f.stopped)
	f.expect(l)
}

func TestWhatNobodyWantsIsGivenUp(t *testing.T) {
	f := setUp(t)
	a, b := f.listener("a"), f.listener("a", "b")
	if conn, since := f.hub.Connection(); fmt.Sprint(conn.PID) != f.activity("pid") || since.IsZero() {
		t.Errorf("got process %d since %v", conn.PID, since)
	}
	f.hub.Leave(b)
	f.until("b is unlistened", func() bool { return f.activity("query") == `UNLISTEN "b"` })
	f.exec("NOTIFY a")
	f.subscribe(a)
	f.expect(a, "a:", "subscribed")
	f.expect(b)
	f.until("the hub has stopped", f.stopped)
	if conn, _ := f.hub.Connection(); conn != nil || f.activity("count(*)") != "0" {
		t.Error("the connection is still there")
	}
}

func TestARolesTimeoutsDoNotApply(t *testing.T) {
	if server.Major < 14 {
		t.Skip("idle_session_timeout needs PostgreSQL 14")
	}
	f := setUp(t)
	f.exec(`DROP ROLE IF EXISTS hasty; CREATE ROLE hasty LOGIN; ALTER ROLE hasty SET idle_session_timeout = '1s';
		ALTER ROLE hasty SET statement_timeout = 1; ALTER ROLE hasty SET default_transaction_read_only = on`)
	l := new(recorder)
	f.hub.Subscribe(l, []string{"a"}, f.dialAs("hasty"))
	f.expect(l, "subscribed")
	f.until("the timeout has passed", func() bool { return f.activity("now() - state_change > '1.3s'") != "f" })
	f.exec("NOTIFY a")
	f.expect(l, "a:")
}

// caller holds the lock that its callbacks take while it calls the hub.
type caller struct {
	mu         sync.Mutex
	unanswered int
}

func (c *caller) Notify([]Notification) {}
func (c *caller) Lost(error)            { c.Subscribed() }

func (c *caller) Subscribed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unanswered = max(c.unanswered-1, 0)
}

func TestEveryCallIsAnsweredAmidLeavesAndBreaks(t *testing.T) {
	f := setUp(t)
	random := rand.New(rand.NewPCG(1, 2))
	var callers [8]*caller
	for i := range callers {
		callers[i] = new(caller)
	}
	for range 100 {
		for range 20 {
			i := random.IntN(len(callers))
			c := callers[i]
			c.mu.Lock()
			switch n := random.IntN(100); {
			case n == 0:
				f.hub.Break(errors.New("on purpose"))
			case n < 20:
				f.hub.Leave(c)
				callers[i] = new(caller)
			default:
				c.unanswered++
				f.hub.Subscribe(c, []string{"a", "b", "c", "d", ""}[random.IntN(2):1+random.IntN(5)], f.dialAs("postgres"))
			}
			c.mu.Unlock()
		}
		f.exec("NOTIFY a; NOTIFY c")
		for _, c := range callers {
			f.until("every call is answered", func() bool {
				c.mu.Lock()
				defer c.mu.Unlock()
				return c.unanswered == 0
			})
		}
	}
}
