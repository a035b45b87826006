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
	if s.reading == nil && !t.inFleetLocked() || t.offLocked() {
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
	if stays := t.inFleetLocked() || s.tightest(login.consumer.subjectsLocked()) >= minBudgetForMonitor; stays || short {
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
		size = min(size, lim.size)
	}
	return size
}

// bestLogin prefers a login without limits of its own, and then the busiest, whose database nobody is about to drop.
func (s *server) bestLogin() monitorLogin {
	return slices.MaxFunc(s.logins, func(a, b monitorLogin) int {
		return cmp.Or(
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
		login.consumer.historyAtLocked(login.endpoint).loggedIn = false
		fallthrough
	default:
		// Pools must not wait on figures that nobody can renew. Their own dials will tell them what is wrong.
		if !t.inFleetLocked() {
			s.reading, s.others = nil, nil
		}
	}
}

// keepAsMonitorLocked makes a new connection the server's monitor, if it is to be that.
func (t *Tracker) keepAsMonitorLocked(p *place) bool {
	s := p.endpoint.server
	if s.monitor != nil || s.reading == nil || t.ctx.Err() != nil || !t.inFleetLocked() && (p.use != monitoring || p.pollOnce) {
		return false
	}
	t.balanceLocked(time.Now())
	if whole := s.limits[subject{}]; !t.inFleetLocked() && (whole == nil || whole.inUse() > whole.size) {
		return false // The connection has borrowed from the headroom, so it may not stay.
	}
	s.monitor = p
	p.use, p.inHeadroom = monitoring, false
	pause := pollInterval
	if t.inFleetLocked() {
		pause = 0
		s.lease.begin()
	}
	wake := s.lease.wake
	t.running.Go(func() { t.runMonitor(s, p, pause, wake) })
	return true
}

// runMonitor is the monitor's goroutine.
func (t *Tracker) runMonitor(s *server, p *place, pause time.Duration, wake <-chan struct{}) {
	var err error
	panicked := panics.Catch(t.log, func() {
		for stays := true; stays && t.sleep(pause, wake); {
			stays, pause, err = t.poll(s, p)
		}
	})
	err = cmp.Or(panicked, err)
	t.mu.Lock()
	s.lease.end()
	if panicked != nil || err != nil && !p.conn.Closed() { // The next connection would probably fail in the same way.
		s.nextMonitorAt = time.Now().Add(refusedBackoff)
		s.lease.rejoinAt = s.nextMonitorAt
	}
	if err != nil && t.inFleetLocked() && t.ctx.Err() == nil {
		t.log.Warn("lost the fleet's lease; no new connections until it is back", zap.Stringer("server", p.endpoint), zap.Error(err))
	}
	t.balanceAndWakeLocked()
	t.mu.Unlock()
	t.closeConn(p.conn)
	t.mu.Lock()
	defer t.mu.Unlock()
	s.monitor = nil
	t.balanceAndWakeLocked()
}

// sleep reports whether the tracker still runs. A signal on wake shortens it, but never below minPollInterval.
func (t *Tracker) sleep(pause time.Duration, wake <-chan struct{}) bool {
	whole := time.After(pause)
	if !wait.For(t.ctx, time.After(min(pause, minPollInterval))) {
		return false
	}
	select {
	case <-t.ctx.Done():
		return false
	case <-wake:
	case <-whole:
	}
	return true
}

// poll measures once, and in a fleet renews the lease in the same query.
func (t *Tracker) poll(s *server, p *place) (stays bool, pause time.Duration, err error) {
	var q queryStart
	var fleet bool
	var before, after string
	t.withLock(func() {
		t.balanceLocked(time.Now())
		stays = t.keepsMonitorLocked(s, p)
		q, fleet = t.beginQueryLocked(), t.inFleetLocked()
		if stays && fleet {
			before, after = t.announceLocked(s, p, q)
		}
	})
	if !stays {
		return false, 0, nil
	}

	ctx, stop := context.WithTimeout(context.Background(), queryTimeout)
	defer stop()
	defer context.AfterFunc(t.ctx, func() { time.AfterFunc(closeTimeout, stop) })()
	r, err := measure(ctx, p.conn, before, after)
	if err != nil {
		return false, 0, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.applyReadingLocked(p, q, r)
	pause = pollInterval
	if fleet {
		pause = t.renewLocked(s, q, r)
	}
	t.warnLocked(s)
	t.balanceAndWakeLocked()
	return true, pause, nil
}

// keepsMonitorLocked reports whether a monitor is still worth its place.
func (t *Tracker) keepsMonitorLocked(s *server, p *place) bool {
	if p.endpoint.server != s || t.offLocked() || len(s.logins) == 0 {
		return false
	}
	if t.inFleetLocked() {
		return true
	}
	for _, lim := range s.limitsFor(p.subjects) {
		if lim.queued > 0 && lim.borrowable == 0 || lim.size < minBudgetForMonitor {
			return false
		}
	}
	pooled := t.placesAtLocked(s, func(other *place) bool {
		return other.consumer == p.consumer && other.use == Pooled && other.admitted()
	})
	return time.Since(s.monitorNeededAt) < monitorIdleTimeout && (p.consumer.want > 0 || pooled > 0 || s.bestLogin().consumer == p.consumer)
}
