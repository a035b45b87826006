package budget

import (
	"iter"
	"slices"
	"time"

	"pooler/internal/proto"
	"pooler/internal/server/topology"
)

// scope is what a connection limit applies to.
type scope int

const (
	wholeServer scope = iota
	oneRole
	oneDatabase
	scopes = 3
)

// subject is the server, or one of its roles or databases.
type subject struct {
	scope scope
	name  string
}

// endpoint is one address of a server.
type endpoint struct {
	topology.Endpoint
	server          *server
	probeDial       *place    // The probe dial goes ahead of the others, to measure the server.
	measureFailedAt time.Time // This is zero again once a measurement has worked.
}

func (e *endpoint) measurable(now time.Time) bool {
	return now.Sub(e.measureFailedAt) >= measureRetryInterval
}

// server is one PostgreSQL, through however many addresses.
type server struct {
	reading   *Reading // reading is nil while the server is unmeasured.
	readAt    time.Time
	others    map[uint32]Backend // others has the reading's backends that are not ours, by PID.
	catalog   map[subject]catalogEntry
	refusals  map[subject]refusal
	exhausted bool // It has been logged that nothing is left.

	monitor         *place // monitor is the open monitor, or nil.
	startingMonitor *place // startingMonitor waits for room or is being dialled.
	nextMonitorAt   time.Time
	monitorNeededAt time.Time // The server last needed a monitor at this time.
	lease           lease

	// The latest balance made these.
	limits map[subject]*limit
	logins []monitorLogin
}

// catalogEntry is a role or database that we have logged in with.
type catalogEntry struct {
	oid       uint32
	limit     int
	superuser bool
}

// monitorLogin is a login and an address with which a monitor can reach a server.
type monitorLogin struct {
	consumer *Consumer
	endpoint *endpoint
}

// refusal is a 53300: the server was full at fewer connections than it had said.
type refusal struct {
	held int
	at   time.Time
	err  *proto.Error
}

// allows returns the limit that the refusal still sets. It grows back from what was held, in steps that double.
func (r refusal) allows(now time.Time) int {
	const step, steps = 500 * time.Millisecond, 16
	if n := now.Sub(r.at) / step; n < steps {
		return r.held + 1<<max(n, 0) - 1
	}
	return Unlimited
}

// scopeOf goes by the routine that refused, because the message may be translated.
func scopeOf(refusal *proto.Error) scope {
	switch refusal.Routine {
	case "InitializeSessionUserId":
		return oneRole
	case "CheckMyDatabase":
		return oneDatabase
	}
	return wholeServer
}

func (t *Tracker) newServerLocked() *server {
	s := &server{catalog: map[subject]catalogEntry{}, refusals: map[subject]refusal{}}
	s.lease.cancels = cancelExchange{outgoing: map[*cancelRequest]struct{}{}, incoming: map[heldLock]bool{}}
	t.servers[s] = struct{}{}
	return s
}

func (t *Tracker) endpointAtLocked(at topology.Endpoint) *endpoint {
	if t.endpoints[at] == nil {
		t.endpoints[at] = &endpoint{Endpoint: at, server: t.newServerLocked()}
	}
	return t.endpoints[at]
}

// identifyLocked points an endpoint at the server that answered there.
func (t *Tracker) identifyLocked(e *endpoint, r *Reading) *server {
	for s := range t.servers {
		if s.reading != nil && s.reading.Server == r.Server {
			e.server = s
			return s
		}
	}
	if e.server.reading != nil {
		e.server = t.newServerLocked()
	}
	return e.server
}

// queryStart is what was true before a measurement's query.
type queryStart struct {
	at   time.Time
	open []*place // These places may close before the answer comes, and are still ours.
}

func (t *Tracker) beginQueryLocked() queryStart {
	q := queryStart{at: time.Now()}
	for p := range t.places {
		if p.conn != nil {
			q.open = append(q.open, p)
		}
	}
	return q
}

// applyReadingLocked takes a reading that was made on p's connection.
func (t *Tracker) applyReadingLocked(p *place, q queryStart, r *Reading) {
	s := t.identifyLocked(p.endpoint, r)
	p.endpoint.measureFailedAt = time.Time{}
	s.catalog[p.subjects[oneRole]] = catalogEntry{oid: r.Self.Role, superuser: r.Superuser}
	s.catalog[p.subjects[oneDatabase]] = catalogEntry{oid: r.Self.Database}
	s.updateLimits(r)
	if s.reading != nil && q.at.Before(s.readAt) {
		return
	}
	s.reading, s.readAt = r, q.at
	s.others = map[uint32]Backend{}
	for _, b := range r.Backends {
		s.others[b.PID] = b
	}
	for _, ours := range slices.Concat(q.open, t.beginQueryLocked().open) {
		if ours.endpoint.server == s {
			delete(s.others, ours.conn.PID)
		}
	}
}

// updateLimits takes the roles' and databases' limits from a reading. One that no backend uses is not in it, and keeps its
// limit.
func (s *server) updateLimits(r *Reading) {
	inUse := [scopes]map[uint32]bool{oneRole: {}, oneDatabase: {}}
	for _, b := range r.Backends {
		inUse[oneRole][b.Role], inUse[oneDatabase][b.Database] = true, true
	}
	limits := [scopes]map[uint32]int{oneRole: r.RoleLimits, oneDatabase: r.DatabaseLimits}
	for who, entry := range s.catalog {
		if n, limited := limits[who.scope][entry.oid]; limited {
			entry.limit = n
		} else if inUse[who.scope][entry.oid] {
			entry.limit = Unlimited
		}
		s.catalog[who] = entry
	}
}

func (s *server) knows(subjects [scopes]subject) bool {
	return s.catalog[subjects[oneRole]].oid != 0 && s.catalog[subjects[oneDatabase]].oid != 0
}

// limitsFor yields the limits that apply to a login.
func (s *server) limitsFor(subjects [scopes]subject) iter.Seq2[scope, *limit] {
	return func(yield func(scope, *limit) bool) {
		for _, who := range subjects {
			exempt := who.scope == oneDatabase && s.catalog[subjects[oneRole]].superuser
			if lim := s.limits[who]; lim != nil && !exempt && !yield(who.scope, lim) {
				return
			}
		}
	}
}
