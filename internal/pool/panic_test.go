package pool

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"pooler/internal/proto"
)

// panicker is a dialer whose named callback, or that of one of its connections or clients, panics once.
type panicker struct {
	*testPool
	callback string
	done     atomic.Bool
}

func (p *panicker) enter(callback string) {
	if callback == p.callback && !p.done.Swap(true) {
		panic("in " + callback)
	}
}

func (p *panicker) Dial(ctx context.Context) (Conn, error) {
	p.enter("Dial")
	if p.callback == "Temporary" && !p.done.Load() {
		return nil, errTemporary
	}
	conn, err := p.testPool.Dial(ctx)
	return panickingConn{conn, p}, err
}

func (p *panicker) Temporary(err error) bool {
	p.enter("Temporary")
	return p.testPool.Temporary(err)
}

type panickingConn struct {
	Conn
	*panicker
}

func (c panickingConn) Start(s *Slot) {
	c.Conn.Start(s)
	c.enter("Start")
}

func (c panickingConn) Retire(reason string) {
	c.enter("Retire")
	c.Conn.Retire(reason)
}

type panickingClient struct {
	*client
	*panicker
}

func (c panickingClient) Grant(s *Slot) {
	c.enter("Grant")
	c.client.Grant(s)
}

func (c panickingClient) Refuse(err error) {
	c.enter("Refuse")
	c.client.Refuse(err)
}

func TestAPanicInACallbackIsLoggedAndFreesThePlace(t *testing.T) {
	for callback, want := range map[string]struct {
		refused bool
		retired int
	}{
		"Dial": {true, 0}, "Temporary": {true, 0}, "Start": {true, 1}, "Grant": {true, 1}, "Refuse": {}, "Retire": {},
	} {
		t.Run(callback, func(t *testing.T) {
			bubble(t, func(t *testing.T, m *Manager) {
				core, logs := observer.New(zap.ErrorLevel)
				m.log = zap.New(core)
				r := newTestPool(t, m, Limits{Size: 1, IdleTimeout: time.Second, Database: Quota{"db", 1}})
				p := &panicker{testPool: r, callback: callback}
				r.dialer = p
				if callback == "Refuse" {
					r.set(func() { r.err = errPermanent })
				}
				c := newClient()
				c.Waiter = panickingClient{c, p}
				r.Wait(&c.Ticket, Now())
				got := c.answer()
				refusal, ok := errors.AsType[*proto.Error](got.err)
				equal(t, "refused with an internal error", ok && refusal.Code == proto.InternalError, want.refused)
				if got.slot != nil {
					release(got.slot) // The manager retires it at the idle timeout.
				}
				advance(time.Minute)
				r.expect(Snapshot{})
				equal(t, "charged to the quota", m.DatabaseConnections("db"), 0)
				equal(t, "retired", r.retiredFor(reasonPanic), want.retired)

				r.set(func() { r.err = nil })
				r.hold(1)
				equal(t, "panics logged", logs.Len(), 1)
			})
		})
	}
}
