package budget

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

var errNoRoomToWatch = fmt.Errorf("%w for a watcher, because the pools need it", topology.ErrNoRoom)

// allowsWatchers reports whether the limit has room for its watchers and so many more. Where pools want backends, no watcher
// takes their last place, and only one may leave them less than half.
func (lim *limit) allowsWatchers(more int) bool {
	if lim.pooled == 0 && lim.want() == 0 {
		return true
	}
	// A watcher that is turned away just after a rest would let the first clients miss a failover.
	size, helpers := max(lim.size, lim.expected), lim.helpers+lim.queued+more
	withinHalf := helpers <= size/2 || lim.watchers+more <= 1
	return withinHalf && helpers < size+lim.borrowable
}

// allowsWatchers reports whether all limits of a login have room for their watchers and so many more.
func (s *server) allowsWatchers(subjects [scopes]subject, more int, now time.Time) bool {
	for _, lim := range s.limitsFor(subjects) {
		if !lim.allowsWatchers(more) {
			return false
		}
	}
	return s.poolRefusals(subjects, now) == 0
}

// turnWatcherAwayLocked returns the error for a watcher that has no room.
func (t *Tracker) turnWatcherAwayLocked(e *endpoint, now time.Time) error {
	s := e.server
	if s.watcherDeniedAt.IsZero() {
		t.log.Info("the server cannot spare a connection for every watcher; without one, a host's role is checked only by brief logins",
			zap.Stringer("server", e))
	}
	s.watcherDeniedAt = now
	return errNoRoomToWatch
}

// newRoleCheckLocked returns a spare place. It is in the headroom if no other is free and nothing else is there.
func (t *Tracker) newRoleCheckLocked(c *Consumer, e *endpoint, now time.Time) (*place, error) {
	if e.server.poolRefusals(c.subjectsLocked(), now) > 0 {
		return nil, errNoRoomToWatch
	}
	headroomIsFree := !t.fixedLocked() && t.placesAtLocked(e.server, func(p *place) bool { return p.inHeadroom }) == 0
	p := t.newPlaceLocked(c, e, Spare)
	p.inHeadroom = headroomIsFree && !p.fits(now)
	return p, nil
}

// WatcherMustLeave reports whether a connection that was dialled as a Watcher must close, because pools or the fleet
// need its place.
func (c *Consumer) WatcherMustLeave(conn *backend.Conn) bool {
	t := c.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.watchers[conn]
	if p == nil {
		return false
	}
	s, now := p.endpoint.server, time.Now()
	s.noteUse(c, now)
	if !t.mustLeaveLocked(s, now) && s.allowsWatchers(p.subjects, 0, now) {
		return false
	}
	for _, lim := range s.limitsFor(p.subjects) {
		lim.watchers-- // The others need not all leave before the next balance.
	}
	return true
}
