package budget

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

const (
	// minBudgetForMonitor is the least budget that can spare a place for good. Below it, a monitor polls once and leaves.
	minBudgetForMonitor = 3
	monitorRestartDelay = time.Second
	refusedBackoff      = 3 * time.Second
	monitorDialTimeout  = 15 * time.Second
	// forcedPollDelay is how long a monitor waits for room that an old reading says is not there.
	forcedPollDelay    = time.Second
	pollInterval       = 500 * time.Millisecond
	monitorIdleTimeout = 2 * time.Second // A monitor stays this long after it was last needed.
)

// needsMonitorLocked reports whether the server needs a monitor, and whether some pool is held back there.
func (t *Tracker) needsMonitorLocked(s *server) (needed, short bool) {
	for who, lim := range s.limits {
		switch {
		case who.scope != wholeServer:
			short = short || lim.short() && lim.others > 0
		case !t.fixedLocked():
			used := lim.inUse()
			if s.monitor != nil {
				used--
			}
			needed = used > 0 && 2*used >= lim.size
			short = short || lim.short()
		}
	}
	return needed || short, short
}

// considerMonitorLocked starts a monitor if the server needs one.
func (t *Tracker) considerMonitorLocked(s *server, now time.Time) {
	if s.reading == nil && !t.inFleetLocked() || t.offLocked() || s.idle(now) {
		return
	}
	needed, short := t.needsMonitorLocked(s)
	if needed {
		s.monitorNeededAt = now
	}
	if !needed && !t.inFleetLocked() || now.Before(s.nextMonitorAt) || !s.canStartMonitor() {
		return
	}
	login := s.bestLogin()
	leases := t.leasesAtLocked(s) || t.mayRejoinLocked(s, login, now)
	stays := leases || needed && s.tightest(login.consumer.subjectsLocked()) >= minBudgetForMonitor
	othersMayHaveLeft := s.crowded() && len(s.others) > 0 && now.Sub(s.readAt) >= outsideReadingTTL
	if stays || short || othersMayHaveLeft {
		t.startMonitorLocked(s, login, !stays, monitorRestartDelay)
	}
}

// canStartMonitor reports whether the server has no monitor, open or starting, and has a login for one.
func (s *server) canStartMonitor() bool {
	return s.monitor == nil && s.startingMonitor == nil && len(s.logins) > 0
}

func (s *server) tightest(subjects [scopes]subject) int {
	size := Unlimited
	for _, lim := range s.limitsFor(subjects) {
		size = min(size, lim.room)
	}
	return size
}

// bestLogin prefers a login that may ask everything, then one without limits of its own, and then the busiest, whose
// database nobody is about to drop.
func (s *server) bestLogin() monitorLogin {
	now := time.Now()
	refused := func(login monitorLogin) sections {
		return login.consumer.historyAtLocked(login.endpoint).refusedSections(now)
	}
	return slices.MaxFunc(s.logins, func(a, b monitorLogin) int {
		return cmp.Or(
			cmp.Compare(refused(b), refused(a)),
			cmp.Compare(s.tightest(a.consumer.subjectsLocked()), s.tightest(b.consumer.subjectsLocked())),
			cmp.Compare(a.consumer.want, b.consumer.want))
	})
}

// startMonitorLocked reserves the monitor's place at once, and dials when it is free. The next may start after pause.
func (t *Tracker) startMonitorLocked(s *server, login monitorLogin, pollOnce bool, pause time.Duration) {
	if t.ctx.Err() != nil {
		return
	}
	p := t.newPlaceLocked(login.consumer, login.endpoint, monitoring)
	p.pollOnce = pollOnce
	if pollOnce && !p.fits(p.since) && !t.fixedLocked() {
		p.inHeadroom = true
		p.inHeadroom = p.fits(p.since)
	}
	p.count()
	s.startingMonitor = p
	t.running.Go(func() {
		ctx, stop := context.WithTimeout(t.ctx, monitorDialTimeout)
		defer stop()
		conn, err := t.connect(ctx, p, func(ctx context.Context) (*backend.Conn, error) {
			return login.consumer.owner.DialMonitor(ctx, login.endpoint.Endpoint)
		})
		t.closeConn(conn)
		t.mu.Lock()
		defer t.mu.Unlock()
		s.startingMonitor = nil
		s.nextMonitorAt = time.Now().Add(pause)
		t.monitorDialEndedLocked(s, login, err)
		t.balanceAndWakeLocked()
	})
}

func (t *Tracker) monitorDialEndedLocked(s *server, login monitorLogin, err error) {
	refusal, refused := errors.AsType[*proto.Error](err)
	switch {
	case err == nil || errors.Is(err, errHasMonitor) || errors.Is(err, topology.ErrNoRoom):
	case refused && refusal.Code == proto.TooManyConnections:
		s.nextMonitorAt = time.Now().Add(refusedBackoff)
	case !backend.Temporary(err) && !errors.As(err, new(panicError)):
		delete(login.endpoint.logins, login.consumer)
		fallthrough
	default:
		// Pools must not wait on figures that nobody can renew. Their own dials will tell them what is wrong.
		if !t.leasesAtLocked(s) {
			s.reading, s.others = nil, nil
		}
	}
}

// keepAsMonitorLocked makes a new connection the server's monitor, if it is to be that.
func (t *Tracker) keepAsMonitorLocked(p *place) bool {
	s := p.endpoint.server
	if s.monitor != nil || s.reading == nil || t.ctx.Err() != nil || !t.leasesAtLocked(s) && (p.use != monitoring || p.pollOnce) {
		return false
	}
	now := time.Now()
	t.balanceLocked(now, p.consumer)
	if t.mayRejoinLocked(s, monitorLogin{p.consumer, p.endpoint}, now) {
		s.outside = nil
	}
	if !t.mayBecomeMonitorLocked(p, now) {
		return false
	}
	s.monitor = p
	delete(t.watchers, p.conn)
	p.use, p.inHeadroom, p.holdsLease = monitoring, false, t.leasesAtLocked(s)
	pause := pollInterval
	if p.holdsLease {
		pause = 0
		s.lease.begin()
	}
	wake := s.lease.wake
	t.running.Go(func() { t.runMonitor(s, p, pause, wake) })
	return true
}

// mayBecomeMonitorLocked reports whether a new connection can stay. If it cannot hold a lease, the process leaves its fleet
// until it has a login that can.
func (t *Tracker) mayBecomeMonitorLocked(p *place, now time.Time) bool {
	s := p.endpoint.server
	cannotMeasure := p.consumer.historyAtLocked(p.endpoint).refusedSections(now)&serverSection != 0
	whole := s.limits[subject{}]
	switch {
	case whole == nil:
	case !t.leasesAtLocked(s):
		return !cannotMeasure && whole.inUse() <= whole.size // A connection that has borrowed from the headroom may not stay.
	case cannotMeasure:
		t.leaveFleetLocked(p, errCannotMeasure, now)
	case s.cannotSpareMonitor(p.subjects):
		t.leaveFleetLocked(p, errCrowded, now)
	default:
		return true
	}
	return false
}

// LeaveDatabase moves the monitors out of a database, by the server's name for it, so that it can be dropped or copied.
// Its logins serve monitors again once they have next been used.
func (t *Tracker) LeaveDatabase(dbname string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.endpoints {
		maps.DeleteFunc(e.logins, func(c *Consumer, _ struct{}) bool { return c.entry.DBName == dbname })
		if p := e.server.monitor; p != nil && p.consumer.entry.DBName == dbname {
			p.mustLeave = true
		}
	}
	t.balanceAndWakeLocked()
}
