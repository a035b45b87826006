package budget

import (
	"cmp"
	"context"
	"time"

	"pooler/internal/process/panics"

	"go.uber.org/zap"
)

const (
	watchInterval = 500 * time.Millisecond
	linger        = 2 * time.Second // after the pressure has gone
)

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
	s.monitor, p.use, p.aside = p, monitoring, false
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
	select {
	case <-l.ctx.Done():
		return false
	case <-time.After(min(pause, hurry)):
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
	return time.Since(s.pressedAt) < linger && (p.account.want > 0 || l.pooledBy(p.account, s) > 0 || s.bestVisitor().account == p.account)
}

func (l *Tracker) pooledBy(a *Consumer, s *server) (n int) {
	for p := range l.places {
		if p.account == a && p.use == Pooled && p.admitted() && p.endpoint.server == s {
			n++
		}
	}
	return n
}
