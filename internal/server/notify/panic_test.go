package notify

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"pooler/internal/server/backend"
)

// panicker is a listener and a socket. Once it is armed with a callback's name, that callback panics once.
type panicker struct {
	recorder
	net.Conn
	armed atomic.Value
}

func (p *panicker) enter(callback string) {
	if p.armed.CompareAndSwap(callback, "") {
		panic("in " + callback)
	}
}

func (p *panicker) Notify([]Notification) { p.enter("Notify") }

func (p *panicker) Subscribed() {
	p.enter("Subscribed")
	p.recorder.Subscribed()
}

func (p *panicker) Lost(err error) {
	p.recorder.Lost(err)
	p.enter("Lost")
}

func (p *panicker) Read(buffer []byte) (int, error) {
	n, err := p.Conn.Read(buffer)
	p.enter("Read")
	return n, err
}

func (p *panicker) Write(data []byte) (int, error) {
	p.enter("Write")
	return p.Conn.Write(data)
}

// expectPanic runs provoke, and checks that one panic is logged, no connection is left and the hub works again.
func expectPanic(t *testing.T, provoke func(*fixture, *panicker)) {
	f := setUp(t)
	core, logs := observer.New(zap.ErrorLevel)
	f.hub.log = zap.New(core)
	provoke(f, new(panicker))
	f.until("the hub has stopped", f.stopped)
	f.until("the connection is closed", func() bool { return f.activity("count(*)") == "0" })
	l := f.listener("a")
	f.exec("NOTIFY a, 'again'")
	f.expect(l, "a:again")
	if logs.Len() != 1 {
		t.Errorf("%d panics were logged", logs.Len())
	}
}

func TestAPanicOnTheConnectionIsReportedToEveryListener(t *testing.T) {
	notify := func(f *fixture, _ *panicker) { f.exec("NOTIFY b") }
	subscribe := func(f *fixture, p *panicker) { f.hub.Subscribe(p, []string{"c"}, nil) }
	for callback, c := range map[string]struct {
		provoke func(*fixture, *panicker)
		want    string
	}{
		"Notify":     {notify, "lost XX000"},
		"Read":       {notify, "lost XX000"},
		"Subscribed": {subscribe, "lost XX000"},
		"Write":      {subscribe, "lost the server connection for LISTEN broke"},
		"Lost":       {func(f *fixture, _ *panicker) { f.activity("pg_terminate_backend(pid)") }, "lost 57P01"},
	} {
		t.Run(callback, func(t *testing.T) {
			expectPanic(t, func(f *fixture, p *panicker) {
				f.hub.Subscribe(p, []string{"b"}, func(ctx context.Context) (*backend.Conn, error) {
					conn, err := f.dialAs("postgres")(ctx)
					if err == nil {
						p.Conn, conn.Net = conn.Net, p
					}
					return conn, err
				})
				f.expect(&p.recorder, "subscribed")
				other := f.listener("a")
				p.armed.Store(callback)
				c.provoke(f, p)
				f.until("the hub has stopped", f.stopped)
				for _, l := range []*recorder{&p.recorder, other} {
					if len(l.events) != 1 || !strings.HasPrefix(l.events[0], c.want) {
						t.Errorf("got %q, want %q", l.events, c.want)
					}
				}
			})
		})
	}
}

func TestAPanicInTheDialIsReportedToItsListener(t *testing.T) {
	expectPanic(t, func(f *fixture, p *panicker) {
		f.hub.Subscribe(p, []string{"a"}, func(context.Context) (*backend.Conn, error) { panic("in the dial") })
		f.expect(&p.recorder, "lost XX000")
	})
}

func TestAPanicWithoutAConnectionLeavesTheHubWorking(t *testing.T) {
	expectPanic(t, func(f *fixture, p *panicker) {
		p.armed.Store("Subscribed")
		f.hub.Subscribe(p, nil, nil)
	})
}
