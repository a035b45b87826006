package pool

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"pooler/internal/pool/queue"
)

const ms = time.Millisecond

var (
	errTemporary = errors.New("the database system is starting up")
	errPermanent = errors.New("password authentication failed")
)

// bubble runs a test on fake time, with a manager of its own.
func bubble(t *testing.T, test func(*testing.T, *Manager)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := NewManager(zap.NewNop())
		defer advance(time.Minute) // for connections that are slow to close
		defer m.Close()
		test(t, m)
	})
}

// advance moves fake time on, and lets everything that is due happen.
func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func timingOut(after time.Duration) queue.Policy {
	return queue.Policy{Default: queue.Rule{WaitTimeout: after}}
}

// take is Take for a borrower with no name.
func (r *testPool) take(prefer *Slot, tag uint64) *Slot { return r.Take(&r.ticket, prefer, tag, Now()) }

// testPool is a pool and its dialer.
type testPool struct {
	*Pool
	t      *testing.T
	ticket Ticket

	mu                  sync.Mutex
	err                 error
	dialTime, closeTime time.Duration
	dieAtStart          bool
	dials               int
	reasons             map[string]int
}

// newTestPool turns Lifetime off unless the test sets it.
func newTestPool(t *testing.T, m *Manager, l Limits) *testPool {
	if l.Lifetime == 0 {
		l.Lifetime = -1
	}
	r := &testPool{t: t, reasons: map[string]int{}}
	r.Pool = m.NewPool(l, r)
	return r
}

func (r *testPool) set(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *testPool) Temporary(err error) bool { return errors.Is(err, errTemporary) }

func (r *testPool) Dial(ctx context.Context) (Conn, error) {
	r.mu.Lock()
	r.dials++
	err, wait, c := r.err, r.dialTime, &fakeConn{rig: r, closeTime: r.closeTime, die: r.dieAtStart}
	r.mu.Unlock()
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return c, err
}

func (r *testPool) dialCount() (n int) {
	synctest.Wait()
	r.set(func() { n = r.dials })
	return n
}

func (r *testPool) retiredFor(reason string) (n int) {
	synctest.Wait()
	r.set(func() { n = r.reasons[reason] })
	return n
}

func (r *testPool) expect(want Snapshot) {
	r.t.Helper()
	synctest.Wait()
	got := r.Snapshot()
	got.OldestWait = 0
	equal(r.t, "pool", got, want)
}

type fakeConn struct {
	rig       *testPool
	slot      *Slot
	closeTime time.Duration
	die       bool
}

func (c *fakeConn) Start(s *Slot) {
	c.slot = s
	if c.die {
		s.Gone()
	}
}

func (c *fakeConn) Retire(reason string) {
	go func() {
		c.rig.set(func() { c.rig.reasons[reason]++ })
		time.Sleep(c.closeTime)
		c.slot.Gone()
	}()
}

type answer struct {
	slot *Slot
	err  error
}

type client struct {
	Ticket
	answers chan answer
}

func newClient() *client {
	c := &client{answers: make(chan answer, 2)}
	c.Waiter = c
	return c
}

func (c *client) Grant(s *Slot)    { c.answers <- answer{slot: s} }
func (c *client) Refuse(err error) { c.answers <- answer{err: err} }

// answer returns what the client has been told by now, if anything.
func (c *client) answer() answer {
	synctest.Wait()
	select {
	case a := <-c.answers:
		return a
	default:
		return answer{}
	}
}

func (r *testPool) ask() *client {
	c := newClient()
	if s := r.Wait(&c.Ticket, Now()); s != nil {
		c.Grant(s)
	}
	return c
}

// hold borrows n slots.
func (r *testPool) hold(n int) []*Slot {
	r.t.Helper()
	slots := make([]*Slot, n)
	for i := range slots {
		a := <-r.ask().answers
		equal(r.t, "refusal", a.err, nil)
		slots[i] = a.slot
	}
	return slots
}

func release(slots ...*Slot) {
	for _, s := range slots {
		if w := s.Release(Now()); w != nil {
			w.Grant(s)
		}
	}
}

func (r *testPool) plannedPoll() Instant {
	r.Pool.mu.Lock()
	defer r.Pool.mu.Unlock()
	return r.nextPoll
}
