package budget

import (
	"errors"
	"time"

	"go.uber.org/zap"
)

// A member of a fleet needs a connection for its lease. Where that would leave its clients none, or the server refuses the
// lease's SQL, the member stays outside the fleet at that server and keeps a budget of its own.

const (
	// crowdedPolls is how many polls in a row must find no room for a backend. In one, a member's newest connection may look
	// like another application's.
	crowdedPolls = 3
	// starvationTimeout is how long a member's clients wait for a share, on top of a second for each member's turn.
	starvationTimeout = 5 * time.Second
	rejoinDelay       = 10 * time.Second
	// outsideReadingTTL is how soon an idle member that is outside looks whether there is room again.
	outsideReadingTTL = 30 * time.Second
)

var (
	errCrowded       = errors.New("the connection for the lease would leave clients none")
	errCannotMeasure = errors.New("the server refuses the budget's query")
	errLocksHidden   = errors.New("the server does not list our own advisory locks")
)

// absence is a member's time outside its fleet at one server.
type absence struct {
	cause    error
	rejoinAt time.Time
	lease    int // The member had this lease when it left, or Unlimited if it had none yet.
}

func (s *server) crowded() bool { return s.outside != nil && errors.Is(s.outside.cause, errCrowded) }

// leasesAtLocked reports whether the process needs a lease for its connections to a server.
func (t *Tracker) leasesAtLocked(s *server) bool { return t.inFleetLocked() && s.outside == nil }

// leaveFleetLocked lifts the need for a lease. The caller closes the monitor, if there is one.
func (t *Tracker) leaveFleetLocked(p *place, cause error, rejoinAt time.Time) {
	s := p.endpoint.server
	s.outside = &absence{cause, rejoinAt, Unlimited}
	if s.lease.valid(time.Now()) {
		s.outside.lease = s.lease.granted
	}
	s.lease.membership, s.lease.leased, s.lease.orphans = membership{}, 0, nil
	if s.loggedAbsence != cause.Error() {
		s.loggedAbsence = cause.Error()
		t.log.Warn("staying outside the fleet at this server; clients are served without a lease",
			zap.Stringer("server", p.endpoint), zap.Error(cause))
	}
}

// mayRejoinLocked reports whether a member that is outside should take a lease again, with this login.
func (t *Tracker) mayRejoinLocked(s *server, login monitorLogin, now time.Time) bool {
	if s.outside == nil || !t.inFleetLocked() || now.Before(s.outside.rejoinAt) {
		return false
	}
	refused := login.consumer.historyAtLocked(login.endpoint).refusedSections(now)
	return refused&(serverSection|locksSection) == 0 && s.tightest(login.consumer.subjectsLocked()) >= minBudgetForMonitor
}

// cannotSpareMonitor reports whether a login's role or database allows too few connections, whoever holds them.
func (s *server) cannotSpareMonitor(subjects [scopes]subject) bool {
	for scope, lim := range s.limitsFor(subjects) {
		if scope != wholeServer && lim.ceiling < minBudgetForMonitor {
			return true
		}
	}
	return false
}

// leaseCrowdsClientsLocked is called after each renewal. It reports whether the monitor must give its place to a client.
func (t *Tracker) leaseCrowdsClientsLocked(s *server, monitor *place, now time.Time) bool {
	ls := &s.lease
	noRoom, starving := t.totalLocked(s) <= len(ls.members), false
	for scope, lim := range s.limitsFor(monitor.subjects) {
		starving = starving || lim.want() > 0 && lim.pooled == 0 && lim.forPools() == 0
		if scope != wholeServer {
			noRoom = noRoom || lim.requiredHelpers()+s.othersThatStay(monitor.subjects[scope]) >= lim.ceiling
		}
	}
	ls.crowdedPolls++
	if !noRoom {
		ls.crowdedPolls = 0
		s.loggedAbsence = ""
	}
	if !starving || ls.servedAt.IsZero() {
		ls.servedAt = now
	}
	patience := starvationTimeout + time.Duration(len(ls.members))*time.Second
	return ls.crowdedPolls >= crowdedPolls || now.Sub(ls.servedAt) > patience
}

// othersThatStay counts the connections of a role or database that no member will give up: monitors, and strangers'.
func (s *server) othersThatStay(who subject) (n int) {
	for pid := range s.othersOf(who) {
		owner := s.lease.owners[pid]
		if owner == 0 || owner == pid {
			n++
		}
	}
	return n
}

// applyCrowdingLocked lets a crowded member try for one backend whatever its figures say, since it has no monitor to tell
// it when another's turn ends. Of a fixed budget it takes no more than that one, or than its last lease.
func (t *Tracker) applyCrowdingLocked(s *server, now time.Time) {
	if !s.crowded() || !t.inFleetLocked() {
		return
	}
	for who, lim := range s.limits {
		one := lim.requiredHelpers() + 1
		r, refused := s.refusals[who]
		switch {
		case who.scope == wholeServer && t.fixedLocked():
			lim.size = min(lim.size, max(one, s.outside.lease))
		case !refused || r.allows(now) >= one:
			lim.size = max(lim.size, min(one, lim.ceiling))
		}
	}
}
