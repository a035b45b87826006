package budget

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"pooler/internal/process/panics"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

const (
	// readingTTL is how long a reading is trusted. After that one dial, the probe dial, goes first and measures.
	readingTTL = time.Second
	// admissionTimeout is how long a dial waits for the probe dial, and a helper for room that is not borrowed.
	admissionTimeout = 250 * time.Millisecond
	// probeDialTimeout is how long a probe dial may take before another starts.
	probeDialTimeout = time.Second
	queryTimeout     = 5 * time.Second
	closeTimeout     = time.Second
	// measureRetryInterval is how long a server that could not answer is not asked.
	measureRetryInterval = time.Minute
)

var (
	errFull       = fmt.Errorf("%w in the server's connection budget (see SHOW BUDGET)", topology.ErrNoRoom)
	errWaiting    = errors.New("not yet")
	errNotOurs    = errors.New("another pooler or a proxy stands in between")
	errHasMonitor = errors.New("the server has a monitor already")
)

// panicError is the error of a dial that has panicked. It says nothing about the server or the login.
type panicError struct{ error }

func (e panicError) Unwrap() error { return e.error }

// DialFunc logs in at the endpoint that it was made for.
type DialFunc func(context.Context) (*backend.Conn, error)

// Dial runs dial if the budgets at an endpoint allow it. If not, the error is a topology.ErrNoRoom. The connection
// counts until it is closed.
func (c *Consumer) Dial(ctx context.Context, at topology.Endpoint, use Use, dial DialFunc) (*backend.Conn, error) {
	t := c.tracker
	for {
		t.mu.Lock()
		p := t.newPlaceLocked(c, t.endpointAtLocked(at), use)
		c.historyAtLocked(p.endpoint)
		t.mu.Unlock()
		// A member's first connection to a server is kept for its lease.
		if conn, err := t.connect(ctx, p, dial); conn != nil || err != nil {
			return conn, err
		}
	}
}

// connect returns neither a connection nor an error if the connection has become the server's monitor.
func (t *Tracker) connect(ctx context.Context, p *place, dial DialFunc) (conn *backend.Conn, err error) {
	panicked := panics.Catch(t.log, func() {
		err = t.awaitAdmission(ctx, p)
		if err == nil {
			conn, err = dial(ctx)
		}
		if err == nil {
			err = t.afterLogin(ctx, p, conn)
		}
	})
	if panicked != nil {
		t.closeConn(conn)
		err = panicError{panicked}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.balanceAndWakeLocked()
	if p.endpoint.probeDial == p {
		p.endpoint.probeDial = nil
	}
	if err != nil {
		t.dialFailedLocked(p, err)
		return nil, err
	}
	p.endpoint.server.lease.renewSoon()
	if t.keepAsMonitorLocked(p) {
		return nil, nil
	}
	return conn, nil
}

// closeConn closes a connection, if there is one. An earlier panic may have left it in a state that causes another.
func (t *Tracker) closeConn(conn *backend.Conn) {
	if conn != nil {
		_ = panics.Catch(t.log, func() { conn.Close(closeTimeout) }) // The socket is closed either way.
	}
}

// withLock runs work under mu, and releases mu even if work panics.
func (t *Tracker) withLock(work func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	work()
}

func (t *Tracker) awaitAdmission(ctx context.Context, p *place) (err error) {
	for {
		var changed chan struct{}
		t.withLock(func() {
			now := time.Now()
			t.balanceLocked(now)
			err, changed = t.admitLocked(p, now), t.changed
		})
		if !errors.Is(err, errWaiting) {
			return err
		}
		if !wait.For(ctx, changed) {
			return fmt.Errorf("%w: %w", errFull, ctx.Err())
		}
	}
}

// admitLocked decides whether a place is dialled now, and whether it measures.
func (t *Tracker) admitLocked(p *place, now time.Time) error {
	e, s := p.endpoint, p.endpoint.server
	measurable := !t.offLocked() && e.measurable(now)
	joining := measurable && t.inFleetLocked() && s.monitor == nil && now.After(s.lease.rejoinAt)
	unmeasured := joining || measurable && s.reading == nil && e.measureFailedAt.IsZero()
	probing := e.probeDial != nil && now.Sub(e.probeDial.admittedAt) < probeDialTimeout
	p.measures = measurable && (unmeasured || p.use == monitoring || now.Sub(s.readAt) >= readingTTL || !s.knows(p.subjects))
	fits := joining || p.fits(now)
	switch {
	case p.use == monitoring && s.monitor != nil:
		return errHasMonitor
	case !fits && p.use == Pooled:
		p.consumer.historyAtLocked(e).deniedAt = now
		s.lease.renewSoon()
		return s.fullFor(p)
	case !fits, p.measures && probing && (now.Sub(p.since) < admissionTimeout || unmeasured && p.use != Pooled):
		return errWaiting
	case probing && unmeasured:
		return fmt.Errorf("%w yet: the first connection to %s is still logging in", topology.ErrNoRoom, e)
	case p.measures && !probing:
		e.probeDial = p
	}
	p.admittedAt = now
	return nil
}

// fullFor returns errFull, with the server's own message if a refusal is the cause.
func (s *server) fullFor(p *place) error {
	for _, who := range p.subjects {
		if r, refused := s.refusals[who]; refused {
			return fmt.Errorf("%w, since it said: %s", errFull, r.err.Message)
		}
	}
	return errFull
}

// afterLogin counts a new connection, and measures on it if that is its job. After an error it is closed.
func (t *Tracker) afterLogin(ctx context.Context, p *place, conn *backend.Conn) error {
	var q queryStart
	t.withLock(func() {
		p.conn = conn
		p.consumer.historyAtLocked(p.endpoint).loggedIn = true
		delete(p.endpoint.server.others, conn.PID)
		if p.measures {
			q = t.beginQueryLocked()
		}
	})
	if !p.measures {
		return nil
	}

	limited, stop := context.WithTimeout(ctx, queryTimeout)
	defer stop()
	r, err := Measure(limited, conn)
	if err == nil && r.Self.PID != conn.PID {
		err = errNotOurs
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	failure, answered := errors.AsType[*proto.Error](err)
	switch {
	case err == nil:
		t.applyReadingLocked(p, q, r)
		t.warnLocked(p.endpoint.server)
	case ctx.Err() != nil:
	case p.endpoint.server.reading != nil && !errors.Is(err, errNotOurs): // The server has answered before, and will again.
	case !conn.Closed() || limited.Err() != nil || answered && failure.Code != proto.AdminShutdown:
		t.markUnmeasurableLocked(p.endpoint, err)
	}
	if conn.Closed() {
		return fmt.Errorf("measure the connection budget: %s", err.Error()) // The error is not wrapped, so that the dial is repeated.
	}
	return nil
}

// markUnmeasurableLocked leaves an endpoint without an automatic budget.
func (t *Tracker) markUnmeasurableLocked(e *endpoint, cause error) {
	if e.measureFailedAt.IsZero() {
		t.log.Warn("the server does not tell its connection limit, so only a fixed server_budget applies to it, and no fleet",
			zap.Stringer("server", e), zap.Error(cause))
	}
	e.measureFailedAt = time.Now()
	if e.server.reading != nil {
		e.server = t.newServerLocked()
	}
}

// dialFailedLocked frees a place, and learns from the reason.
func (t *Tracker) dialFailedLocked(p *place, err error) {
	delete(t.places, p)
	refused, ok := errors.AsType[*proto.Error](err)
	if !ok || refused.Code != proto.TooManyConnections || t.offLocked() {
		return
	}
	s, who := p.endpoint.server, p.subjects[scopeOf(refused)]
	r := refusal{at: time.Now(), err: refused}
	r.held = t.placesAtLocked(s, func(other *place) bool { return other.admitted() && other.subjects[who.scope] == who })
	if who.scope == wholeServer && !t.fixedLocked() { // The headroom has gone too, and the next measurement needs it.
		r.held = max(0, r.held-t.cfg.ServerBudgetHeadroom)
	}
	s.refusals[who] = r
	p.consumer.historyAtLocked(p.endpoint).deniedAt = r.at
}
