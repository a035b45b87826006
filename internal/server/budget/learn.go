package budget

import (
	"iter"
	"slices"
	"time"
)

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
	s.learnLogin(p.subjects, r)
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

// applyLoginReadingLocked takes a reading of one login's limits. If another server has answered, the next dial measures that.
func (t *Tracker) applyLoginReadingLocked(p *place, r *Reading) {
	s := p.endpoint.server
	if s.reading != nil && s.reading.Server == r.Server {
		s.learnLogin(p.subjects, r)
	} else {
		s.readAt = time.Now().Add(-readingTTL)
	}
}

func (s *server) learnLogin(subjects [scopes]subject, r *Reading) {
	s.learn(subjects[oneRole], catalogEntry{oid: r.Self.Role, superuser: r.Superuser})
	s.learn(subjects[oneDatabase], catalogEntry{oid: r.Self.Database})
	s.updateLimits(r)
}

func (s *server) hasConnectionLimit(subjects [scopes]subject) bool {
	return slices.ContainsFunc(subjects[oneRole:], func(who subject) bool {
		_, limited := s.connectionLimits[who.scope][s.catalog[who].oid]
		return limited
	})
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
