package budget

import (
	"iter"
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
	// unreachable is set from a dial that has found no server until the next login or reading.
	unreachable bool
	// These are by scope, and then by OID.
	otherPIDs        [scopes]map[uint32][]uint32
	connectionLimits [scopes]map[uint32]int

	catalog         map[subject]catalogEntry
	refusals        map[subject]refusal
	lockouts        map[subject]lockout
	turns           map[subject]*turn
	watcherDeniedAt time.Time
	usedAt          time.Time // A consumer that needs the server was last in use at this time.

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
