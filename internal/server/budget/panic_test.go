package budget

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"pooler/internal/config"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
	"pooler/internal/testlab/pgtest"
)

// panicker is all the callbacks of a tracker with one consumer. Once it is armed with a name, that callback panics once.
type panicker struct {
	t        *testing.T
	tracker  *Tracker
	consumer *Consumer
	at       topology.Endpoint
	logs     *observer.ObservedLogs

	armed    atomic.Value
	panicked atomic.Pointer[backend.Conn] // The connection whose write has panicked.
	budgets  atomic.Int32                 // The calls of SetBudget that have returned.
	cancels  atomic.Int32                 // The calls of CancelMatching that have returned.
}

func newPanicker(t *testing.T, server *pgtest.Server, fleet, armed string) *panicker {
	core, logs := observer.New(zap.ErrorLevel)
	p := &panicker{t: t, at: topology.Endpoint{Host: server.Host, Port: server.Port}, logs: logs}
	p.armed.Store(armed)
	cfg := new(config.Config)
	cfg.ServerBudget, cfg.Fleet = config.BudgetAuto, fleet
	p.tracker = New(cfg, p, zap.New(core))
	t.Cleanup(p.tracker.Close)
	p.consumer = p.tracker.Open("postgres", p, p)
	p.consumer.Configure(&config.Database{Name: "postgres", DBName: "postgres"}, 1)
	return p
}

func (p *panicker) enter(callback string) {
	if p.armed.CompareAndSwap(callback, "") {
		panic("in " + callback)
	}
}

func (p *panicker) Demand() int {
	p.enter("Demand")
	return 1
}

func (p *panicker) OnDemand(func())                  {}
func (p *panicker) RetireIdle(time.Duration, string) {}
func (p *panicker) UsedAt() time.Time                { return time.Now() }

func (p *panicker) SetBudget([scopes]int) {
	p.enter("SetBudget")
	p.budgets.Add(1)
}

func (p *panicker) HasEndpoint(topology.Endpoint) bool {
	p.enter("HasEndpoint")
	return true
}

func (p *panicker) CancelMatching(func([]byte) bool) bool {
	p.enter("CancelMatching")
	p.cancels.Add(1)
	return true
}

func (p *panicker) DialMonitor(ctx context.Context, at topology.Endpoint) (*backend.Conn, error) {
	p.enter("dial")
	conn, err := backend.Dial(ctx, backend.Target{Host: at.Host, Port: at.Port, Database: "postgres", User: "postgres"})
	if err == nil {
		conn.Net = panickingSocket{conn.Net, p, conn}
	}
	return conn, err
}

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

func (p *panicker) dial() error {
	conn, err := p.consumer.Dial(p.t.Context(), p.at, Pooled, func(ctx context.Context) (*backend.Conn, error) {
		return p.DialMonitor(ctx, p.at)
	})
	if err == nil {
		p.t.Cleanup(func() { conn.Close(time.Minute) })
	}
	return err
}

func (p *panicker) until(what string, done func() bool) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), 30*time.Second)
	defer cancel()
	if wait.Until(ctx, done) != nil {
		p.t.Fatalf("gave up waiting until %s", what)
	}
}

func (p *panicker) awaitPanic() {
	p.until("the panic is logged", func() bool { return p.logs.Len() > 0 })
	if conn := p.panicked.Load(); conn != nil {
		p.until("its connection is closed", conn.Closed)
	}
}

// expect waits for the server's row to show so many connections and members, and checks the number of panics logged.
func (p *panicker) expect(ours, members, panics int) {
	p.t.Helper()
	p.until("the budget is right", func() bool {
		rows := p.tracker.Snapshot()
		return len(rows) == 1 && rows[0].Ours == ours && rows[0].Members == members
	})
	if p.logs.Len() != panics {
		p.t.Errorf("%d panics were logged, want %d", p.logs.Len(), panics)
	}
}

func TestAPanicIsLoggedAndTheTrackerGoesOn(t *testing.T) {
	server, err := pgtest.Start(pgtest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)

	for _, step := range []string{"dial", "write"} {
		t.Run("a probe dial's "+step, func(t *testing.T) {
			p := newPanicker(t, server, "", step)
			if refusal, ok := errors.AsType[*proto.Error](p.dial()); !ok || refusal.Code != proto.InternalError {
				t.Fatalf("got %v", refusal)
			}
			p.awaitPanic()
			if err := p.dial(); err != nil {
				t.Fatal(err)
			}
			p.expect(1, 0, 1)
		})
		t.Run("a starting monitor's "+step, func(t *testing.T) {
			p := newPanicker(t, server, t.Name(), step)
			p.consumer.Join(p.at)
			p.awaitPanic()
			p.expect(1, 1, 1)
		})
	}
	t.Run("a monitor's poll", func(t *testing.T) {
		p := newPanicker(t, server, t.Name(), "")
		p.consumer.Join(p.at)
		p.expect(1, 1, 0)
		p.armed.Store("write")
		p.awaitPanic()
		p.expect(0, 0, 1)
		p.expect(1, 1, 1)
	})
	for _, callback := range []string{"Demand", "SetBudget", "HasEndpoint"} {
		t.Run(callback, func(t *testing.T) {
			p := newPanicker(t, server, "", callback)
			if err := p.dial(); err != nil {
				t.Fatal(err)
			}
			p.awaitPanic()
			p.until("the pool has its budget", func() bool { return p.budgets.Load() > 0 })
			p.expect(1, 0, 1)
		})
	}
	t.Run("CancelMatching", func(t *testing.T) {
		sender, p := newPanicker(t, server, t.Name(), ""), newPanicker(t, server, t.Name(), "CancelMatching")
		sender.consumer.Join(p.at)
		p.consumer.Join(p.at)
		sender.expect(1, 2, 0)
		p.until("a request after the panic is served", func() bool {
			sender.tracker.Cancel([]byte("12345678"))
			return p.cancels.Load() > 0
		})
		p.expect(1, 2, 1)
	})
}
