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
	server *server
	scout  *place    // the dial that goes ahead to measure
	mute   time.Time // when it last failed to answer; zero once it has
}

func (e *endpoint) answers(now time.Time) bool { return now.Sub(e.mute) >= muteRetry }

// server is one PostgreSQL, through however many addresses.
type server struct {
	reading  *Reading // nil while unknown
	readAt   time.Time
	foreign  map[uint32]Backend // by PID: those of the reading that are not ours
	catalog  map[subject]catalogEntry
	refusals map[subject]refusal
	starved  bool // it has been logged that nothing is left

	monitor   *place // open
	summoned  *place // on its way
	restUntil time.Time
	pressedAt time.Time // when it last needed watching
	lease     lease

	// The latest balance made these.
	limits   map[subject]*limit
	visitors []visitor
}

// catalogEntry is a role or database that we have logged in with.
type catalogEntry struct {
	oid       uint32
	limit     int
	superuser bool
}

// visitor is a way to reach a server.
type visitor struct {
	account  *Consumer
	endpoint *endpoint
}

// refusal is a 53300: the server was full at fewer connections than it had said.
type refusal struct {
	held int
	at   time.Time
	err  *proto.Error
}

// allows grows back from what was held, in steps that double.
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

func (l *Tracker) newServer() *server {
	s := &server{catalog: map[subject]catalogEntry{}, refusals: map[subject]refusal{}}
	s.lease.cancels = relay{outgoing: map[*request]struct{}{}, incoming: map[heldLock]bool{}}
	l.servers[s] = struct{}{}
	return s
}

func (l *Tracker) endpointAt(at topology.Endpoint) *endpoint {
	if l.endpoints[at] == nil {
		l.endpoints[at] = &endpoint{Endpoint: at, server: l.newServer()}
	}
	return l.endpoints[at]
}

// identify points an endpoint at the server that answered there.
func (l *Tracker) identify(e *endpoint, r *Reading) *server {
	for s := range l.servers {
		if s.reading != nil && s.reading.Server == r.Server {
			e.server = s
			return s
		}
	}
	if e.server.reading != nil {
		e.server = l.newServer()
	}
	return e.server
}

// inquiry is what was true before a measurement's query.
type inquiry struct {
	at   time.Time
	open []*place // they may close before its answer, and are still ours
}

func (l *Tracker) inquire() inquiry {
	q := inquiry{at: time.Now()}
	for p := range l.places {
		if p.conn != nil {
			q.open = append(q.open, p)
		}
	}
	return q
}

// record takes a reading that was made on p's connection.
func (l *Tracker) record(p *place, q inquiry, r *Reading) {
	s := l.identify(p.endpoint, r)
	p.endpoint.mute = time.Time{}
	s.catalog[p.subjects[oneRole]] = catalogEntry{oid: r.Self.Role, superuser: r.Superuser}
	s.catalog[p.subjects[oneDatabase]] = catalogEntry{oid: r.Self.Database}
	s.updateLimits(r)
	if s.reading != nil && q.at.Before(s.readAt) {
		return
	}
	s.reading, s.readAt = r, q.at
	s.foreign = map[uint32]Backend{}
	for _, b := range r.Backends {
		s.foreign[b.PID] = b
	}
	for _, ours := range slices.Concat(q.open, l.inquire().open) {
		if ours.endpoint.server == s {
			delete(s.foreign, ours.conn.PID)
		}
	}
}

// updateLimits leaves those that the reading says nothing about, for want of a backend.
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

// binding yields the limits that apply to a login.
func (s *server) binding(subjects [scopes]subject) iter.Seq2[scope, *limit] {
	return func(yield func(scope, *limit) bool) {
		for _, who := range subjects {
			exempt := who.scope == oneDatabase && s.catalog[subjects[oneRole]].superuser
			if lim := s.limits[who]; lim != nil && !exempt && !yield(who.scope, lim) {
				return
			}
		}
	}
}
