package budget

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"

	"pooler/internal/process/panics"
	"pooler/internal/process/wait"
	"pooler/internal/server/backend"
)

// runMonitor is the monitor's goroutine.
func (t *Tracker) runMonitor(s *server, p *place, pause time.Duration, wake <-chan struct{}) {
	var err error
	panicked := panics.Catch(t.log, func() {
		err = t.overrideDefaults(p.conn)
		for stays := err == nil; stays && t.sleep(pause, wake); {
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
	if err != nil && t.leasesAtLocked(s) && t.ctx.Err() == nil {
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

// queryContext bounds a monitor's query, and gives it a moment to finish when the tracker closes.
func (t *Tracker) queryContext() (ctx context.Context, done func()) {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	forget := context.AfterFunc(t.ctx, func() { time.AfterFunc(closeTimeout, cancel) })
	return ctx, func() {
		forget()
		cancel()
	}
}

func (t *Tracker) overrideDefaults(conn *backend.Conn) error {
	ctx, done := t.queryContext()
	defer done()
	return conn.OverrideDefaults(ctx, monitorSilenceTimeout)
}

// poll measures once, and in a fleet renews the lease.
func (t *Tracker) poll(s *server, p *place) (stays bool, pause time.Duration, err error) {
	var start queryStart
	var q query
	var lockChanges string
	var idle bool
	t.withLock(func() {
		t.balanceLocked(time.Now())
		stays = t.keepsMonitorLocked(s, p, time.Now())
		start = t.beginQueryLocked()
		q = t.queryForLocked(p, start.at)
		idle = s.idle(start.at)
		if stays && idle {
			stays, lockChanges = t.restLocked(s, p, start)
		} else if stays && p.holdsLease {
			lockChanges = t.announceLocked(s, p, start)
			q.sections |= locksSection
		}
	})
	if !stays {
		return false, 0, nil
	}

	ctx, done := t.queryContext()
	defer done()
	var r *Reading
	var refused refusedSections
	err = runLockChanges(ctx, p.conn, lockChanges)
	if idle {
		return err == nil, renewInterval, err
	}
	if err == nil {
		r, refused, err = q.runWhatIsAllowed(ctx, p.conn)
	} else if backend.IsLastingRefusal(err) {
		refused = refusedSections{locksSection: err}
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.noteRefusedLocked(p, refused, now)
	cause := cmp.Or(refused[serverSection], refused[locksSection])
	if cause != nil && p.holdsLease {
		t.leaveFleetLocked(p, cause, now)
		return false, 0, nil
	}
	if err != nil {
		return false, 0, err
	}
	s.unreachable = false
	t.applyReadingLocked(p, start, r)
	stays, pause = true, pollInterval
	if p.holdsLease {
		stays, pause = t.renewOrLeaveLocked(s, p, start, r)
	}
	t.warnLocked(s)
	t.balanceAndWakeLocked()
	return stays, pause, nil
}

// renewOrLeaveLocked returns whether the monitor stays, and the pause before its next poll.
func (t *Tracker) renewOrLeaveLocked(s *server, p *place, start queryStart, r *Reading) (bool, time.Duration) {
	now := time.Now()
	pause, err := t.renewLocked(s, start, r)
	if err != nil {
		t.leaveFleetLocked(p, err, now.Add(measureRetryInterval))
		return false, 0
	}
	t.balanceLocked(now)
	if t.leaseCrowdsClientsLocked(s, p, now) {
		t.leaveFleetLocked(p, errCrowded, now.Add(rejoinDelay))
		return false, 0
	}
	return true, pause
}

// keepsMonitorLocked reports whether a monitor is still worth its place.
func (t *Tracker) keepsMonitorLocked(s *server, p *place, now time.Time) bool {
	if p.mustLeave || p.endpoint.server != s || t.offLocked() || len(s.logins) == 0 || p.holdsLease != t.leasesAtLocked(s) {
		return false
	}
	if s.poolRefusals(p.subjects, now) > 1 { // One refusal may be a race with another application.
		s.nextMonitorAt = now.Add(rejoinDelay)
		if p.holdsLease {
			t.leaveFleetLocked(p, errCrowded, s.nextMonitorAt)
		}
		return false
	}
	if p.holdsLease {
		return true
	}
	if t.mayRejoinLocked(s, s.bestLogin(), now) {
		return false // The next monitor takes a lease.
	}
	for _, lim := range s.limitsFor(p.subjects) {
		leavesPoolsNone := lim.size+lim.borrowable <= lim.helpers+lim.queued
		if lim.queued > 0 && lim.borrowable == 0 || lim.size < minBudgetForMonitor || leavesPoolsNone {
			return false
		}
	}
	pooled := t.placesAtLocked(s, func(other *place) bool {
		return other.consumer == p.consumer && other.use == Pooled && other.admitted()
	})
	return now.Sub(s.monitorNeededAt) < monitorIdleTimeout && (p.consumer.want > 0 || pooled > 0 || s.bestLogin().consumer == p.consumer)
}
