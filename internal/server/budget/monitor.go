package budget

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"pooler/internal/process/panics"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

const (
	// roomToStay is the least budget that can spare a place for good. Below it, the monitor pays visits.
	roomToStay   = 3
	visitGap     = time.Second
	refusedGap   = 3 * time.Second
	visitTimeout = 15 * time.Second
	// blindVisitDelay is how long a visit waits for room that an old reading says is not there.
	blindVisitDelay = time.Second
	watchInterval   = 500 * time.Millisecond
	linger          = 2 * time.Second // A monitor stays this long after it was last needed.
)

// pressed reports whether the server needs watching, and whether some pool is held back there.
func (l *Tracker) pressed(s *server) (watch, short bool) {
	for who, lim := range s.limits {
		switch {
		case who.scope != wholeServer:
			short = short || lim.short() && lim.others > 0
		case !l.fixed():
			used := lim.inUse()
			if s.monitor != nil {
				used--
			}
			watch = used > 0 && 2*used >= lim.size
			short = short || lim.short()
		}
	}
	return watch || short, short
}

// considerMonitor sends for a monitor if the server needs one.
func (l *Tracker) considerMonitor(s *server, now time.Time) {
	if s.reading == nil && !l.inFleet() || l.off() {
		return
	}
	watch, short := l.pressed(s)
	if watch {
		s.pressedAt = now
	}
	if !watch && !l.inFleet() || now.Before(s.restUntil) || !s.unattended() {
		return
	}
	v := s.bestVisitor()
	if stays := l.inFleet() || s.tightest(v.account.subjects()) >= roomToStay; stays || short {
		l.summon(s, v, !stays, visitGap)
	}
}

// unattended reports whether a monitor can be sent for.
func (s *server) unattended() bool {
	return s.monitor == nil && s.summoned == nil && len(s.visitors) > 0
}

func (s *server) tightest(subjects [scopes]subject) int {
	size := Unlimited
	for _, lim := range s.binding(subjects) {
		size = min(size, lim.size)
	}
	return size
}

// bestVisitor prefers a login without limits of its own, and then the busiest, whose database nobody is about to drop.
func (s *server) bestVisitor() visitor {
	return slices.MaxFunc(s.visitors, func(a, b visitor) int {
		return cmp.Or(
			cmp.Compare(s.tightest(a.account.subjects()), s.tightest(b.account.subjects())),
			cmp.Compare(a.account.want, b.account.want))
	})
}

// summon reserves the monitor's place at once, and dials when it is free. The next may come after rest.
func (l *Tracker) summon(s *server, v visitor, visit bool, rest time.Duration) {
	if l.ctx.Err() != nil {
		return
	}
	p := l.newPlace(v.account, v.endpoint, monitoring)
	p.visit = visit
	if visit && !p.fits(p.since) && !l.fixed() {
		p.aside = true
		p.aside = p.fits(p.since)
	}
	p.count()
	s.summoned = p
	l.running.Go(func() {
		ctx, stop := context.WithTimeout(l.ctx, visitTimeout)
		defer stop()
		conn, err := l.connect(ctx, p, func(ctx context.Context) (*backend.Conn, error) {
			return v.account.owner.DialMonitor(ctx, v.endpoint.Endpoint)
		})
		l.closeConn(conn)
		l.mu.Lock()
		defer l.mu.Unlock()
		s.summoned = nil
		s.restUntil = time.Now().Add(rest)
		l.visitFailed(s, v, err)
		l.publish()
	})
}

func (l *Tracker) visitFailed(s *server, v visitor, err error) {
	refusal, refused := errors.AsType[*proto.Error](err)
	switch {
	case err == nil || errors.Is(err, errAttended) || errors.Is(err, topology.ErrNoRoom):
	case refused && refusal.Code == proto.TooManyConnections:
		s.restUntil = time.Now().Add(refusedGap)
	case !backend.Temporary(err) && !errors.As(err, new(panicError)):
		v.account.contactAt(v.endpoint).loggedIn = false
		fallthrough
	default:
		// Pools must not wait on figures that nobody can renew. Their own dials will tell them what is wrong.
		if !l.inFleet() {
			s.reading, s.foreign = nil, nil
		}
	}
}

// adopt makes a new connection the server's monitor, if it is to be that.
func (l *Tracker) adopt(p *place) bool {
	s := p.endpoint.server
	if s.monitor != nil || s.reading == nil || l.ctx.Err() != nil || !l.inFleet() && (p.use != monitoring || p.visit) {
		return false
	}
	l.balance(time.Now())
	if whole := s.limits[subject{}]; !l.inFleet() && (whole == nil || whole.inUse() > whole.size) {
		return false // it came in through the headroom
	}
	s.monitor = p
	p.use, p.aside = monitoring, false
	pause := watchInterval
	if l.inFleet() {
		pause = 0
		s.lease.begin()
	}
	kick := s.lease.kick
	l.running.Go(func() { l.watch(s, p, pause, kick) })
	return true
}

// watch is the monitor's goroutine.
func (l *Tracker) watch(s *server, p *place, pause time.Duration, kick <-chan struct{}) {
	var err error
	panicked := panics.Catch(l.log, func() {
		for stays := true; stays && l.sleep(pause, kick); {
			stays, pause, err = l.round(s, p)
		}
	})
	err = cmp.Or(panicked, err)
	l.mu.Lock()
	s.lease.end()
	if panicked != nil || err != nil && !p.conn.Closed() { // The next connection would probably fail in the same way.
		s.restUntil = time.Now().Add(refusedGap)
		s.lease.rejoinAt = s.restUntil
	}
	if err != nil && l.inFleet() && l.ctx.Err() == nil {
		l.log.Warn("lost the fleet's lease; no new connections until it is back", zap.Stringer("server", p.endpoint), zap.Error(err))
	}
	l.publish()
	l.mu.Unlock()
	l.closeConn(p.conn)
	l.mu.Lock()
	defer l.mu.Unlock()
	s.monitor = nil
	l.publish()
}

// sleep reports whether the ledger still runs. Kicks shorten it, but never below hurry.
func (l *Tracker) sleep(pause time.Duration, kick <-chan struct{}) bool {
	whole := time.After(pause)
	if !wait.For(l.ctx, time.After(min(pause, hurry))) {
		return false
	}
	select {
	case <-l.ctx.Done():
		return false
	case <-kick:
	case <-whole:
	}
	return true
}

// round measures once, and in a fleet renews the lease in the same query.
func (l *Tracker) round(s *server, p *place) (stays bool, pause time.Duration, err error) {
	var q inquiry
	var fleet bool
	var before, after string
	l.locked(func() {
		l.balance(time.Now())
		stays = l.keeps(s, p)
		q, fleet = l.inquire(), l.inFleet()
		if stays && fleet {
			before, after = l.announce(s, p, q)
		}
	})
	if !stays {
		return false, 0, nil
	}

	ctx, stop := context.WithTimeout(context.Background(), queryTimeout)
	defer stop()
	defer context.AfterFunc(l.ctx, func() { time.AfterFunc(closeTimeout, stop) })()
	r, err := measure(ctx, p.conn, before, after)
	if err != nil {
		return false, 0, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.record(p, q, r)
	pause = watchInterval
	if fleet {
		pause = l.renew(s, q, r)
	}
	l.warn(s)
	l.publish()
	return true, pause, nil
}

// keeps reports whether a monitor is still worth its place.
func (l *Tracker) keeps(s *server, p *place) bool {
	if p.endpoint.server != s || l.off() || len(s.visitors) == 0 {
		return false
	}
	if l.inFleet() {
		return true
	}
	for _, lim := range s.binding(p.subjects) {
		if lim.queued > 0 && lim.slack == 0 || lim.size < roomToStay {
			return false
		}
	}
	pooled := l.placesAt(s, func(other *place) bool { return other.account == p.account && other.use == Pooled && other.admitted() })
	return time.Since(s.pressedAt) < linger && (p.account.want > 0 || pooled > 0 || s.bestVisitor().account == p.account)
}
