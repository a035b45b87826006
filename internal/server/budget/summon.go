package budget

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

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
)

// pressed reports whether the server needs watching, and whether some pool is held back there.
func (l *Tracker) pressed(s *server) (watch, short bool) {
	for who, lim := range s.limits {
		switch {
		case who.scope != wholeServer:
			short = short || lim.short() && lim.others > 0
		case !l.fixed():
			used := lim.pooled + lim.helpers
			if s.monitor != nil {
				used--
			}
			watch, short = used > 0 && 2*used >= lim.size, short || lim.short()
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
		s.summoned, s.restUntil = nil, time.Now().Add(rest)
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
