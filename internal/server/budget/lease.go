package budget

import (
	"slices"
	"time"

	"go.uber.org/zap"
)

const (
	renewInterval = 200 * time.Millisecond
	// perMember slows a large fleet down, so that all its members together ask about 200 times a second.
	perMember = 5 * time.Millisecond
	// minPollInterval is the pause between polls while there is something to announce.
	minPollInterval = 40 * time.Millisecond
	// leaseTTL is how long a lease is trusted without renewal. The server ends a silent monitor later than that.
	leaseTTL = 3 * time.Second
)

// joinQuery names a connection that may have been dialled for a pool.
const joinQuery = "SET application_name = 'pooler budget';"

// lease is this member's share of its fleet's budget at one server.
type lease struct {
	granted   int // The member may hold so many backends.
	asking    int // The member announces this lease next, unless it holds more.
	renewedAt time.Time
	rejoinAt  time.Time
	lastTotal int // lastTotal is the fleet's budget at the poll before.

	resting     bool // The server has been idle, and the monitor has not polled since.
	fleetIsBusy bool // Some member wanted a connection beside its monitor at the latest poll.

	crowdedPolls int       // So many polls in a row have found no room for a backend beside the monitors.
	servedAt     time.Time // The member's pools last had a share, or wanted none, at this time.

	membership
	leased  int             // The other members' leases add up to this.
	orphans map[uint32]bool // orphans has the PIDs of backends whose member has gone.

	locks   map[lock]bool // The monitor holds these locks. The map is nil before its first poll.
	wake    chan struct{} // wake tells the monitor that there is something to announce.
	cancels cancelExchange
}

func (ls *lease) begin() {
	ls.granted, ls.asking, ls.lastTotal = 0, 0, 0
	ls.crowdedPolls, ls.servedAt = 0, time.Time{}
	ls.locks = nil
	ls.wake = make(chan struct{}, 1)
}

func (ls *lease) end() {
	ls.renewedAt, ls.wake = time.Time{}, nil
	ls.resting, ls.fleetIsBusy = false, false
	ls.cancels.abandon()
}

func (ls *lease) valid(now time.Time) bool { return now.Sub(ls.renewedAt) < leaseTTL }

func (ls *lease) renewSoon() {
	select {
	case ls.wake <- struct{}{}:
	default:
	}
}

func (ls *lease) interval() time.Duration {
	return max(renewInterval, time.Duration(len(ls.members))*perMember)
}

// updateShare takes a membership that was read after self's lease had been announced. Of two members that grow at once, at
// least one therefore sees the other, and nobody needs a mutex that a stalled member could keep.
func (ls *lease) updateShare(r membership, self uint32, total int, clock int64, isAutomatic bool) {
	claims := make([]Claim, 0, len(r.members)+1)
	me := 0
	ls.membership, ls.leased = r, 0
	for i, m := range r.members {
		claims = append(claims, Claim{Want: m.want - 1, Held: m.holds}) // The monitor's own place is not shared out.
		if m.pid == self {
			me = i
		} else {
			ls.leased += m.lease
		}
	}
	// A member's newest backend looks like another application's until that member's next poll, so it takes two polls to
	// shrink.
	shared := max(0, max(total, ls.lastTotal)-len(claims))
	// The headroom goes entirely for the sake of a single backend. Members that pass that round would keep the server full for
	// good, so one that cannot even log in gets a turn too.
	if isAutomatic && shared == 1 && leavesOneOut(shared, claims) {
		claims = append(claims, Claim{Want: 1})
	}
	share := 1 + Divide(shared, claims, rotationOf(shared, claims, clock))[me]
	ls.asking = min(share, max(ls.granted, total-ls.leased, 1))
	ls.granted = min(ls.asking, r.members[me].lease)
	ls.lastTotal = total
}

// applyLeaseLocked holds a member to its lease. Without one, it keeps what it has.
func (t *Tracker) applyLeaseLocked(s *server, now time.Time) {
	whole := s.limits[subject{}]
	if !t.leasesAtLocked(s) || s.reading == nil || whole == nil {
		return
	}
	switch ls := &s.lease; {
	case ls.resting || !ls.valid(now):
		whole.expected = whole.size
	case ls.asking > ls.granted:
		whole.expected = min(whole.size, ls.asking)
	}
	whole.size = min(whole.size, s.lease.granted)
	if !s.lease.valid(now) {
		whole.size, whole.borrowable, whole.queued = whole.inUse(), 0, 0
	}
	// The headroom is common to all members, so only a helper that waits may borrow, and no pool.
	whole.borrowable = min(whole.borrowable, whole.queued)
}

// announceLocked returns the statements that bring the member's locks up to date.
func (t *Tracker) announceLocked(s *server, monitor *place, q queryStart) (sql string) {
	ls, fleet, whole := &s.lease, fleetNamed(t.cfg.Fleet), s.limits[subject{}]
	queued := t.placesAtLocked(s, func(p *place) bool { return (p.use == Helper || p.use == Watcher) && !p.admitted() })
	if q.at.Sub(s.watcherDeniedAt) < denialMemory {
		queued++
	}
	locks := map[lock]bool{
		fleet.lock(leaseTopic, uint32(max(ls.asking, whole.inUse()))):    true,
		fleet.lock(wantTopic, uint32(whole.want()+whole.helpers+queued)): true,
	}
	for _, p := range q.open {
		if p.endpoint.server == s && p != monitor {
			locks[fleet.lock(ownsTopic, p.conn.PID)] = true
		}
	}
	ls.cancels.announce(locks, fleet, monitor.conn.PID, s.reading.clock)
	if ls.locks == nil {
		sql = joinQuery
	}
	sql += changeLocks(ls.locks, locks)
	ls.locks = locks
	return sql
}

// renewLocked takes a reading that followed announceLocked's statements, and returns the pause before the next poll.
func (t *Tracker) renewLocked(s *server, q queryStart, r *Reading) (time.Duration, error) {
	ls, current := &s.lease, fleetNamed(t.cfg.Fleet).membership(r.locks)
	if current.owners[r.Self.PID] == 0 {
		return 0, errLocksHidden
	}
	orphans := map[uint32]bool{}
	for pid := range s.others {
		if current.owners[pid] == 0 && (ls.owners[pid] != 0 || ls.orphans[pid]) {
			orphans[pid] = true
		}
	}
	ls.owners, ls.orphans = current.owners, orphans
	ls.updateShare(current, r.Self.PID, t.totalLocked(s), r.clock, !t.fixedLocked())
	if ls.renewedAt.IsZero() {
		t.log.Info("joined the fleet", zap.String("fleet", t.cfg.Fleet), zap.Stringer("server", s.monitor.endpoint), zap.Int("members", len(current.members)))
	}
	ls.renewedAt, ls.resting = q.at, false
	ls.fleetIsBusy = slices.ContainsFunc(current.members, func(m member) bool { return m.want > 1 })
	t.exchangeCancelsLocked(s, r)
	if !ls.locks[fleetNamed(t.cfg.Fleet).lock(leaseTopic, uint32(ls.asking))] {
		return ls.interval() / 4, nil
	}
	return ls.interval(), nil
}
