package budget

import (
	"time"

	"pooler/internal/pool"
)

// A server is idle while the databases that have or want connections there have no clients. It is sent nothing then, so the
// process cannot learn that others need room. It therefore gives up beforehand what they are likely to miss.

const (
	// idleDelay is longer than the watchers' delay and than the longest pause between two ticks.
	idleDelay = 1500 * time.Millisecond
	// idleLeaseTime is how long after its last client a member of a fleet keeps backends for the next. Its monitor must be
	// done before monitorSilenceTimeout.
	idleLeaseTime = 8 * time.Second
	// monitorSilenceTimeout is when the server ends a silent monitor, and so the lease of a machine that has vanished.
	monitorSilenceTimeout = 10 * time.Second

	leftToFleet = "there are no clients, and the fleet may need the connection"
)

func (s *server) idle(now time.Time) bool { return now.Sub(s.usedAt) >= idleDelay }

// noteUse takes a consumer that has or wants a connection to the server.
func (s *server) noteUse(c *Consumer, now time.Time) {
	if !s.usedAt.Before(now) {
		return
	}
	if usedAt := c.owner.UsedAt(); usedAt.After(s.usedAt) {
		s.usedAt = usedAt
	}
}

// applyIdlenessLocked holds the pools of an idle server to the half of an automatic budget that needs no monitor. It also
// wakes a monitor that rests at a server which is in use again.
func (t *Tracker) applyIdlenessLocked(s *server, now time.Time) {
	if t.cancels > 0 {
		s.usedAt = now
	}
	whole := s.limits[subject{}]
	switch idle := s.idle(now); {
	case !idle && s.lease.resting:
		s.lease.renewSoon()
	case idle && whole != nil && s.reading != nil && !t.inFleetLocked() && !t.fixedLocked():
		whole.expected = whole.size
		whole.size = min(whole.size, max(1, whole.size/2))
	}
}

// restLocked takes the place of a poll at an idle server. Only a monitor whose lease covers other connections stays. The
// first time, it has statements to run, which give up the rest of that lease.
func (t *Tracker) restLocked(s *server, monitor *place, q queryStart) (stays bool, lockChanges string) {
	ls := &s.lease
	stays = monitor.holdsLease && t.placesAtLocked(s, func(p *place) bool { return p != monitor }) > 0
	if !stays || ls.resting {
		return stays, ""
	}
	ls.resting, ls.servedAt = true, time.Time{}
	ls.granted = min(ls.granted, s.limits[subject{}].inUse())
	ls.asking = ls.granted
	return true, t.announceLocked(s, monitor, q)
}

// mustLeaveLocked reports whether a member of a fleet may no longer keep connections at an idle server.
func (t *Tracker) mustLeaveLocked(s *server, now time.Time) bool {
	return t.inFleetLocked() && !t.offLocked() && s.idle(now) && (now.Sub(s.usedAt) >= idleLeaseTime || t.overHalfFullLocked(s))
}

// leaveIdleServersLocked closes the backends at such servers. The watchers ask by themselves, and the monitor goes last.
func (t *Tracker) leaveIdleServersLocked(now time.Time) {
	if !t.inFleetLocked() {
		return
	}
	leaving := map[*server]bool{}
	for s := range t.servers {
		leaving[s] = t.mustLeaveLocked(s, now)
	}
	for p := range t.places {
		if leaving[p.endpoint.server] && p.use == Pooled && p.consumer.pool != nil {
			p.consumer.pool.RetireIdle(pool.Now(), leftToFleet)
		}
	}
}

// overHalfFullLocked goes by the last reading, for the fleet's budget and for the limits of roles and databases.
func (t *Tracker) overHalfFullLocked(s *server) bool {
	for who, lim := range s.limits {
		if who.scope != wholeServer && lim.occupied+lim.inUse() > lim.ceiling/2 {
			return true
		}
	}
	return s.crowded() || len(s.lease.owners) > t.totalLocked(s)/2
}
