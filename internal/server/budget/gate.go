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
	// fresh is how long a reading is trusted. After that, one dial goes ahead of the others and measures.
	fresh = time.Second
	// gatePatience is how long a dial waits for that scout, and a helper for room that is not borrowed.
	gatePatience = 250 * time.Millisecond
	// scoutPatience is how long a scout may take before another is sent.
	scoutPatience = time.Second
	queryTimeout  = 5 * time.Second
	closeTimeout  = time.Second
	// muteRetry is how long a server that could not answer is not asked.
	muteRetry = time.Minute
)

var (
	errFull     = fmt.Errorf("%w in the server's connection budget (see SHOW BUDGET)", topology.ErrNoRoom)
	errWaiting  = errors.New("not yet")
	errNotOurs  = errors.New("another pooler or a proxy stands in between")
	errAttended = errors.New("the server has a monitor already")
)

// panicError is the error of a dial that has panicked. It says nothing about the server or the login.
type panicError struct{ error }

func (e panicError) Unwrap() error { return e.error }

// DialFunc logs in at the endpoint that it was made for.
type DialFunc func(context.Context) (*backend.Conn, error)

// Dial runs dial if the budgets at an endpoint allow it. If not, the error is a topology.ErrNoRoom. The connection
// counts until it is closed.
func (a *Consumer) Dial(ctx context.Context, at topology.Endpoint, use Use, dial DialFunc) (*backend.Conn, error) {
	l := a.ledger
	for {
		l.mu.Lock()
		p := l.newPlace(a, l.endpointAt(at), use)
		a.contactAt(p.endpoint)
		l.mu.Unlock()
		// A member's first connection to a server is kept for its lease.
		if conn, err := l.connect(ctx, p, dial); conn != nil || err != nil {
			return conn, err
		}
	}
}

// connect returns neither a connection nor an error if the connection has become the server's monitor.
func (l *Tracker) connect(ctx context.Context, p *place, dial DialFunc) (conn *backend.Conn, err error) {
	panicked := panics.Catch(l.log, func() {
		err = l.await(ctx, p)
		if err == nil {
			conn, err = dial(ctx)
		}
		if err == nil {
			err = l.arrive(ctx, p, conn)
		}
	})
	if panicked != nil {
		l.closeConn(conn)
		err = panicError{panicked}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.publish()
	if p.endpoint.scout == p {
		p.endpoint.scout = nil
	}
	if err != nil {
		l.fail(p, err)
		return nil, err
	}
	p.endpoint.server.lease.hasten()
	if l.adopt(p) {
		return nil, nil
	}
	return conn, nil
}

// closeConn closes a connection, if there is one. An earlier panic may have left it in a state that causes another.
func (l *Tracker) closeConn(conn *backend.Conn) {
	if conn != nil {
		_ = panics.Catch(l.log, func() { conn.Close(closeTimeout) }) // The socket is closed either way.
	}
}

// locked runs work under mu, and releases mu even if work panics.
func (l *Tracker) locked(work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	work()
}

func (l *Tracker) await(ctx context.Context, p *place) (err error) {
	for {
		var changed chan struct{}
		l.locked(func() {
			now := time.Now()
			l.balance(now)
			err, changed = l.admit(p, now), l.changed
		})
		if !errors.Is(err, errWaiting) {
			return err
		}
		if !wait.For(ctx, changed) {
			return fmt.Errorf("%w: %w", errFull, ctx.Err())
		}
	}
}

// admit decides whether a place is dialled now, and whether it measures.
func (l *Tracker) admit(p *place, now time.Time) error {
	e, s := p.endpoint, p.endpoint.server
	asks := !l.off() && e.answers(now)
	joining := asks && l.inFleet() && s.monitor == nil && now.After(s.lease.rejoinAt)
	blind := joining || asks && s.reading == nil && e.mute.IsZero()
	scouted := e.scout != nil && now.Sub(e.scout.admittedAt) < scoutPatience
	p.measures = asks && (blind || p.use == monitoring || now.Sub(s.readAt) >= fresh || !s.knows(p.subjects))
	fits := joining || p.fits(now)
	switch {
	case p.use == monitoring && s.monitor != nil:
		return errAttended
	case !fits && p.use == Pooled:
		p.account.contactAt(e).deniedAt = now
		s.lease.hasten()
		return s.fullFor(p)
	case !fits, p.measures && scouted && (now.Sub(p.since) < gatePatience || blind && p.use != Pooled):
		return errWaiting
	case scouted && blind:
		return fmt.Errorf("%w yet: the first connection to %s is still logging in", topology.ErrNoRoom, e)
	case p.measures && !scouted:
		e.scout = p
	}
	p.admittedAt = now
	return nil
}

// fullFor adds the server's own words, if they are the cause.
func (s *server) fullFor(p *place) error {
	for _, who := range p.subjects {
		if r, refused := s.refusals[who]; refused {
			return fmt.Errorf("%w, since it said: %s", errFull, r.err.Message)
		}
	}
	return errFull
}

// arrive counts a new connection, and measures on it if that is its job. After an error it is closed.
func (l *Tracker) arrive(ctx context.Context, p *place, conn *backend.Conn) error {
	var q inquiry
	l.locked(func() {
		p.conn = conn
		p.account.contactAt(p.endpoint).loggedIn = true
		delete(p.endpoint.server.foreign, conn.PID)
		if p.measures {
			q = l.inquire()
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
	l.mu.Lock()
	defer l.mu.Unlock()
	failure, answered := errors.AsType[*proto.Error](err)
	switch {
	case err == nil:
		l.record(p, q, r)
		l.warn(p.endpoint.server)
	case ctx.Err() != nil:
	case p.endpoint.server.reading != nil && !errors.Is(err, errNotOurs): // it has answered before, and will again
	case !conn.Closed() || limited.Err() != nil || answered && failure.Code != proto.AdminShutdown:
		l.silence(p.endpoint, err)
	}
	if conn.Closed() {
		return fmt.Errorf("measure the connection budget: %s", err.Error()) // unwrapped, so that the dial is repeated
	}
	return nil
}

// silence leaves an endpoint without an automatic budget.
func (l *Tracker) silence(e *endpoint, cause error) {
	if e.mute.IsZero() {
		l.log.Warn("the server does not tell its connection limit, so only a fixed server_budget applies to it, and no fleet",
			zap.Stringer("server", e), zap.Error(cause))
	}
	e.mute = time.Now()
	if e.server.reading != nil {
		e.server = l.newServer()
	}
}

// fail frees a place, and learns from the reason.
func (l *Tracker) fail(p *place, err error) {
	delete(l.places, p)
	refused, ok := errors.AsType[*proto.Error](err)
	if !ok || refused.Code != proto.TooManyConnections || l.off() {
		return
	}
	s, who := p.endpoint.server, p.subjects[scopeOf(refused)]
	r := refusal{at: time.Now(), err: refused}
	r.held = l.placesAt(s, func(other *place) bool { return other.admitted() && other.subjects[who.scope] == who })
	if who.scope == wholeServer && !l.fixed() { // the headroom has gone too, and the next measurement needs it
		r.held = max(0, r.held-l.cfg.ServerBudgetHeadroom)
	}
	s.refusals[who] = r
	p.account.contactAt(p.endpoint).deniedAt = r.at
}
