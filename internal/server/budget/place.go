package budget

import (
	"time"

	"pooler/internal/server/backend"
)

// Use is what a connection is for.
type Use int

// These are the uses of a connection.
const (
	Helper    Use = iota // A helper is outside any pool. It waits for room, and comes before the pools.
	Pooled               // A pooled dial does not wait for room, because its pool does.
	Watcher              // A watcher is a helper that the pools can do without, so it leaves them room.
	Spare                // A spare connection is brief. It takes only a place that is free, and neither waits nor borrows.
	RoleCheck            // A role check is a spare connection that may use the headroom, since a missed promotion loses writes.
	monitoring
)

// place is one connection's claim on the budgets, from before its dial until it is closed.
type place struct {
	consumer *Consumer
	subjects [scopes]subject // These are the consumer's subjects when the place was made.
	endpoint *endpoint
	use      Use
	since    time.Time

	admittedAt time.Time     // admittedAt is zero while the place waits.
	measures   bool          // The connection measures the server before anyone gets it.
	loginOnly  bool          // The server's figures are fresh, so it asks only for the limits of its own role and database.
	holdsLease bool          // The monitor is the one that keeps the process in its fleet.
	pollOnce   bool          // The monitor measures once and leaves.
	mustLeave  bool          // A client needs the database that the monitor is in.
	inHeadroom bool          // That one poll, or a role check, uses the headroom, so no pool has to make way.
	conn       *backend.Conn // conn is nil until the dial has logged in.
}

func (t *Tracker) newPlaceLocked(c *Consumer, e *endpoint, use Use) *place {
	p := &place{consumer: c, subjects: c.subjectsLocked(), endpoint: e, use: use, since: time.Now()}
	t.places[p] = struct{}{}
	return p
}

func (t *Tracker) dropPlaceLocked(p *place) {
	delete(t.places, p)
	delete(t.watchers, p.conn)
}

// dropClosedBackendsLocked takes the pools' closed connections out of the latest figures.
func (t *Tracker) dropClosedBackendsLocked() {
	for p := range t.places {
		if p.use != Pooled || p.conn == nil || !p.conn.Closed() {
			continue
		}
		t.dropPlaceLocked(p)
		for _, who := range p.subjects {
			lim := p.endpoint.server.limits[who]
			if lim != nil && lim.partOf(p.consumer.hosts).Held > 0 {
				lim.pooled--
				lim.partOf(p.consumer.hosts).Held--
			}
		}
	}
}

// placesAtLocked counts the places at a server that match.
func (t *Tracker) placesAtLocked(s *server, match func(*place) bool) (n int) {
	for p := range t.places {
		if p.endpoint.server == s && match(p) {
			n++
		}
	}
	return n
}

func (p *place) admitted() bool { return !p.admittedAt.IsZero() }

// count adds the place to its server's limits. A superuser's counts against a database's limit too, as in PostgreSQL.
func (p *place) count() {
	for _, who := range p.subjects {
		lim := p.endpoint.server.limits[who]
		if lim != nil && !p.inHeadroom {
			p.countIn(lim)
		}
	}
}

func (p *place) countIn(lim *limit) {
	switch {
	case p.use == Pooled && p.admitted():
		lim.pooled++
		lim.partOf(p.consumer.hosts).Held++
	case p.use == Pooled, p.use == Spare && !p.admitted():
	case p.admitted():
		lim.helpers++
	default:
		lim.queued++
	}
	if p.use == Watcher {
		lim.watchers++
	}
	if p.use == Watcher || p.use == Spare && p.admitted() || p.use == monitoring && !p.holdsLease {
		lim.optional++
	}
}

// fits reports whether a waiting place may be dialled.
func (p *place) fits(now time.Time) bool {
	waited := now.Sub(p.since)
	for _, lim := range p.endpoint.server.limitsFor(p.subjects) {
		room := lim.size - lim.inUse()
		switch {
		case p.use == Pooled:
			mine := lim.partOf(p.consumer.hosts)
			room = min(lim.forPools()-lim.pooled, mine.share-mine.Held)
		case p.use == Spare && !p.inHeadroom:
			room -= lim.queued
		case p.use == monitoring && waited >= forcedPollDelay && lim.others > 0:
			continue // Only the server can tell whether the others have left.
		case p.inHeadroom || waited >= admissionTimeout:
			room += lim.borrowable // Every backend may be with a client that waits for this helper.
		}
		if room <= 0 {
			return false
		}
	}
	return true
}
