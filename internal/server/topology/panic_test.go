package topology

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/testlab/pgtest"
)

// panicker dials. Once it is armed with "dial" or "write", the next of those panics.
type panicker struct {
	armed    atomic.Value
	panicked atomic.Pointer[backend.Conn] // The connection whose write has panicked.
}

func (p *panicker) DialWatcher(ctx context.Context, e Endpoint) (*backend.Conn, error) {
	if p.armed.CompareAndSwap("dial", "") {
		panic("in the dial")
	}
	conn, err := backend.Dial(ctx, backend.Target{Host: e.Host, Addr: e.Addr, Port: e.Port, Database: "postgres", User: "postgres"})
	if err == nil {
		conn.Net = panickingSocket{conn.Net, p, conn}
	}
	return conn, err
}

func (p *panicker) DialRoleCheck(ctx context.Context, e Endpoint) (*backend.Conn, error) {
	return p.DialWatcher(ctx, e)
}

func (p *panicker) WatcherMustLeave(*backend.Conn) bool { return false }

type panickingSocket struct {
	net.Conn
	panicker *panicker
	owner    *backend.Conn
}

func (s panickingSocket) Write(data []byte) (int, error) {
	if s.panicker.armed.CompareAndSwap("write", "") {
		s.panicker.panicked.Store(s.owner)
		panic("in a write")
	}
	return s.Conn.Write(data)
}

func (f *fixture) panics() int { return f.logs.FilterLevelExact(zap.ErrorLevel).Len() }

func (f *fixture) awaitWatcher(p *panicker) {
	eventually(f.t, "a watcher is connected", func() bool {
		f.Watch(p, true)
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.hasUsableHostLocked()
	})
}

func TestAPanicEndsOneConnection(t *testing.T) {
	_, host := startPostgres(t, pgtest.Options{})
	setUp := func(t *testing.T, armed string) (*fixture, *panicker) {
		f, p := newFixture(t), new(panicker)
		f.Configure(&config.Database{Hosts: []config.Host{host}, TargetSession: config.Primary}, &f.settings)
		f.AddUsers(1)
		p.armed.Store(armed)
		t.Cleanup(func() {
			expect(t, f.panics(), "1")
			if armed == "write" {
				expect(t, p.panicked.Load().Closed(), "true")
			}
		})
		return f, p
	}
	for _, step := range []string{"dial", "write"} {
		t.Run("a caller's "+step, func(t *testing.T) {
			f, p := setUp(t, step)
			_, _, err := f.Dial(t.Context(), p.DialWatcher)
			refusal, ok := errors.AsType[*proto.Error](err)
			expect(t, ok && refusal.Code == proto.InternalError, "true")
			expect(t, f.reasons(), "[]")
			conn, _, err := f.Dial(t.Context(), p.DialWatcher)
			must(t, err)
			conn.Close(time.Minute)
		})
		t.Run("a watcher's "+step, func(t *testing.T) {
			f, p := setUp(t, step)
			f.awaitWatcher(p)
		})
	}
	t.Run("the supervisor", func(t *testing.T) {
		f, p := setUp(t, "")
		f.awaitWatcher(p)
		f.mu.Lock()
		f.next = 99 // The supervisor has no callback, so give it an index that is out of range.
		f.dialing++
		f.mu.Unlock()
		eventually(t, "the panic is logged", func() bool { return f.panics() > 0 })
		f.mu.Lock()
		f.next = 0
		watching := f.hasUsableHostLocked()
		f.mu.Unlock()
		expect(t, watching, "false")
		f.awaitWatcher(p)
	})
}

// panickingContext panics once, when the next socket is dialled under it.
type panickingContext struct {
	context.Context
	armed *atomic.Bool
}

func (c panickingContext) Deadline() (time.Time, bool) {
	if c.armed.Swap(false) {
		panic("in a lookup")
	}
	return c.Context.Deadline()
}

func TestAPanicInALookupCountsAsItsFailure(t *testing.T) {
	f := newFixture(t)
	r := f.resolver
	r.Close() // Restart it under a context that can panic.
	var armed atomic.Bool
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.ctx = panickingContext{r.ctx, &armed}
	r.running.Go(r.watchZones)
	f.dns.set("db.test", "127.0.0.1")
	f.inOrder(config.Host{Name: "db.test", Port: 1})

	armed.Store(true)
	_, err := f.Pick(t.Context())
	expect(t, errors.Is(err, errLookupPanicked), "true")
	r.mu.Lock()
	signal(r.useLocked("db.test").refresh)
	r.mu.Unlock()
	eventually(t, "the name is looked up again", func() bool { return r.cached("db.test") != nil })
	expect(t, f.panics(), "1")

	armed.Store(true)
	r.mu.Lock()
	r.settings.zoneCheckPeriod = minRefresh // Configure would also look the name up, which could take the panic.
	r.mu.Unlock()
	signal(r.settingsChanged)
	eventually(t, "the zone is checked again", func() bool { return r.Zones()[0].Serial == 1 })
	expect(t, f.panics(), "2")
}
