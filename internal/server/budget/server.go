package budget

import (
	"iter"
	"slices"
	"time"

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

	consumers consumerSet // These have tried the endpoint.
	logins    consumerSet // These have logged in there, so a monitor may use their logins.
	lastLogin *Consumer
	// deniedAt has, for each host list that has tried the endpoint, when a dial last found no room.
	deniedAt map[string]time.Time
}

// anyLogin returns the consumer that logged in last, else another that has, or nil.
func (e *endpoint) anyLogin() *Consumer {
	if _, valid := e.logins[e.lastLogin]; valid {
		return e.lastLogin
	}
	e.lastLogin = nil
	for c := range e.logins {
		e.lastLogin = c
		break
	}
	return e.lastLogin
}

func (e *endpoint) measurable(now time.Time) bool {
	return now.Sub(e.measureFailedAt) >= measureRetryInterval
}

// server is one PostgreSQL, through however many addresses.
type server struct {
	reading  *Reading // reading is nil while the server is unmeasured.
	readAt   time.Time
	others   map[uint32]Backend // others has the reading's backends that are not ours, by PID.
	othersAt time.Time          // The latest reading that listed backends was made at this time.
	// These are by scope, and then by OID.
	otherPIDs        [scopes]map[uint32][]uint32
	connectionLimits [scopes]map[uint32]int

	catalog         map[subject]catalogEntry
	refusals        map[subject]refusal
	lockouts        map[subject]lockout
	turns           map[subject]*turn
	watcherDeniedAt time.Time

	// These keep the log from repeating itself.
	exhausted      bool
	sizesCheckedAt time.Time
	loggedRefusals map[sections]string
	loggedAbsence  string

	monitor         *place // monitor is the open monitor, or nil.
	startingMonitor *place // startingMonitor waits for room or is being dialled.
	nextMonitorAt   time.Time
	monitorNeededAt time.Time // The server last needed a monitor at this time.
	lease           lease
	outside         *absence // outside is nil unless the process has left its fleet here.

	// The latest balance made these, for the consumers that it looked at.
	limits map[subject]*limit
	logins []monitorLogin
}

// catalogEntry is a role or database that we have logged in with. Its OID is 0 if the server hides that.
type catalogEntry struct {
	oid       uint32
	superuser bool
}

// monitorLogin is a login and an address with which a monitor can reach a server.
type monitorLogin struct {
	consumer *Consumer
	endpoint *endpoint
}

func (t *Tracker) newServerLocked() *server {
	s := &server{
		catalog: map[subject]catalogEntry{}, connectionLimits: [scopes]map[uint32]int{oneRole: {}, oneDatabase: {}},
		refusals: map[subject]refusal{}, lockouts: map[subject]lockout{}, turns: map[subject]*turn{}, loggedRefusals: map[sections]string{},
	}
	s.lease.cancels = cancelExchange{outgoing: map[*cancelRequest]struct{}{}, incoming: map[heldLock]bool{}}
	t.servers[s] = struct{}{}
	return s
}

func (t *Tracker) endpointAtLocked(at topology.Endpoint) *endpoint {
	if t.endpoints[at] == nil {
		t.endpoints[at] = &endpoint{
			Endpoint: at, server: t.newServerLocked(), consumers: consumerSet{}, logins: consumerSet{}, deniedAt: map[string]time.Time{},
		}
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
	q := queryStart{at: time.Now(), open: make([]*place, 0, len(t.places))}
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
	s.learn(p.subjects[oneRole], catalogEntry{oid: r.Self.Role, superuser: r.Superuser})
	s.learn(p.subjects[oneDatabase], catalogEntry{oid: r.Self.Database})
	s.updateLimits(r)
	if s.reading != nil && q.at.Before(s.readAt) {
		return
	}
	s.reading, s.readAt = r, q.at
	if r.sections&backendsSection != 0 {
		s.setOthers(r.Backends, slices.Concat(q.open, t.beginQueryLocked().open))
		s.othersAt = q.at
	} else if q.at.Sub(s.othersAt) >= measureRetryInterval { // Until then, what a more privileged login saw is the best guess.
		s.setOthers(nil, nil)
	}
}

// learn keeps an OID that another login could see.
func (s *server) learn(who subject, entry catalogEntry) {
	if entry.oid != 0 || s.catalog[who].oid == 0 {
		s.catalog[who] = entry
	}
}

func (s *server) setOthers(backends []Backend, ours []*place) {
	isOurs := make(map[uint32]bool, len(backends))
	for _, p := range ours {
		if p.endpoint.server == s {
			isOurs[p.conn.PID] = true
		}
	}
	s.others = map[uint32]Backend{}
	s.otherPIDs = [scopes]map[uint32][]uint32{oneRole: {}, oneDatabase: {}}
	for _, b := range backends {
		if !isOurs[b.PID] {
			s.others[b.PID] = b
			s.otherPIDs[oneRole][b.Role] = append(s.otherPIDs[oneRole][b.Role], b.PID)
			s.otherPIDs[oneDatabase][b.Database] = append(s.otherPIDs[oneDatabase][b.Database], b.PID)
		}
	}
}

// othersOf yields the PIDs of a role's or database's backends that are not ours.
func (s *server) othersOf(who subject) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for _, pid := range s.otherPIDs[who.scope][s.catalog[who].oid] {
			_, isOthers := s.others[pid] // A login of ours that was under way has been taken out since.
			if isOthers && !yield(pid) {
				return
			}
		}
	}
}

// updateLimits takes the roles' and databases' limits from a reading. One that no backend uses is not in it, and keeps its
// limit.
func (s *server) updateLimits(r *Reading) {
	update := func(known, read map[uint32]int, oid uint32) {
		n, limited := read[oid]
		if limited {
			known[oid] = n
		} else {
			delete(known, oid)
		}
	}
	for _, b := range slices.Concat(r.Backends, []Backend{r.Self}) {
		if r.sections&rolesSection != 0 {
			update(s.connectionLimits[oneRole], r.RoleLimits, b.Role)
		}
		if r.sections&databasesSection != 0 {
			update(s.connectionLimits[oneDatabase], r.DatabaseLimits, b.Database)
		}
	}
}

func (s *server) knows(subjects [scopes]subject) bool {
	_, knowsRole := s.catalog[subjects[oneRole]]
	_, knowsDatabase := s.catalog[subjects[oneDatabase]]
	return knowsRole && knowsDatabase
}

// limitsFor yields the limits that apply to a login.
func (s *server) limitsFor(subjects [scopes]subject) iter.Seq2[scope, *limit] {
	return func(yield func(scope, *limit) bool) {
		for _, who := range subjects {
			lim := s.limits[who]
			applies := lim != nil && (who.scope != oneDatabase || !s.catalog[subjects[oneRole]].superuser)
			if applies && !yield(who.scope, lim) {
				return
			}
		}
	}
}
