package budget

import (
	"context"
	"errors"
	"fmt"
	"time"

	"pooler/internal/process/panics"
	"pooler/internal/process/wait"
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
		p, err := c.newPlace(at, use)
		if err != nil {
			return nil, err
		}
		// A member's first connection to a server is kept for its lease.
		conn, err := t.connect(ctx, p, dial)
		if conn != nil || err != nil {
			return conn, err
		}
	}
}

// newPlace turns a watcher away before it counts, since a pool would close a backend to make room for it.
func (c *Consumer) newPlace(at topology.Endpoint, use Use) (*place, error) {
	t := c.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	e, now := t.endpointAtLocked(at), time.Now()
	c.historyAtLocked(e)
	c.activateLocked(now)
	if use == Watcher && !e.server.allowsWatchers(c.subjectsLocked(), 1, now) {
		return nil, t.turnWatcherAwayLocked(e, now)
	}
	if use == RoleCheck {
		return t.newRoleCheckLocked(c, e, now)
	}
	p := t.newPlaceLocked(c, e, use)
	p.count()
	return p, nil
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
	if p.endpoint.probeDial == p {
		p.endpoint.probeDial = nil
	}
	if err != nil {
		t.dialFailedLocked(p, err)
		t.balanceAndWakeLocked(p.consumer)
		return nil, err
	}
	p.endpoint.server.lease.renewSoon()
	if t.keepAsMonitorLocked(p) {
		conn = nil
	}
	if t.loginChangesFiguresLocked(p) {
		t.balanceLocked(time.Now(), p.consumer)
	}
	t.wakeDialsLocked()
	return conn, nil
}

// loginChangesFiguresLocked is false for most of the pools' logins, which their admission has counted already.
func (t *Tracker) loginChangesFiguresLocked(p *place) bool {
	s := p.endpoint.server
	switch {
	case t.offLocked():
		return false
	case p.use != Pooled || t.usages[p.consumer.hosts][s] != using:
		return true
	case p.loginOnly:
		return s.reading == nil || p.measures && s.hasConnectionLimit(p.subjects)
	}
	return p.measures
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
			if !t.fitsWithoutBalanceLocked(p, now) {
				t.balanceLocked(now, p.consumer)
			}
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

// fitsWithoutBalanceLocked reports whether a pool's dial fits by the latest figures, which lack no admitted place.
func (t *Tracker) fitsWithoutBalanceLocked(p *place, now time.Time) bool {
	s := p.endpoint.server
	if p.use != Pooled || s.limits == nil {
		return false
	}
	t.addLimitsLocked(s, p.subjects, now) // A new limit has given the pool no share yet.
	if !p.fits(now) {
		t.dropClosedBackendsLocked()
	}
	return p.fits(now)
}

// admitLocked decides whether a place is dialled now, and whether it measures.
func (t *Tracker) admitLocked(p *place, now time.Time) error {
	e, s := p.endpoint, p.endpoint.server
	refused := p.consumer.historyAtLocked(e).refusedSections(now)
	measurable := !t.offLocked() && e.measurable(now) && refused&serverSection == 0
	joining := measurable && t.leasesAtLocked(s) && s.monitor == nil && now.After(s.lease.rejoinAt)
	unmeasured := joining || measurable && s.reading == nil && e.measureFailedAt.IsZero()
	probing := e.probeDial != nil && now.Sub(e.probeDial.admittedAt) < probeDialTimeout
	needsReading := unmeasured || s.reading == nil || p.use == monitoring || now.Sub(s.readAt) >= readingTTL
	p.measures = measurable && (needsReading || !s.knows(p.subjects))
	p.loginOnly = !needsReading
	fits := joining || p.fits(now)
	switch {
	case p.use == monitoring && s.monitor != nil:
		return errHasMonitor
	case p.use == Watcher && !s.allowsWatchers(p.subjects, 0, now):
		return t.turnWatcherAwayLocked(e, now)
	case !fits && p.use == Spare:
		return s.fullFor(p)
	case !fits && p.use == Pooled:
		e.deniedAt[p.consumer.hosts] = now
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
	if p.use == Pooled || p.use == Spare {
		p.count()
	}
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
