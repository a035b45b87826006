package topology

import (
	"context"
	"maps"
	"sync"
	"time"

	"pooler/internal/process/wait"
)

// sharedRoleTTL is how long one database's finding spares the others a role check.
const sharedRoleTTL = time.Second

// SharedRoles has what the clusters of all databases have lately found at each endpoint. A promotion concerns every
// database of a server, but the budget may not have room for a watcher of each. The zero value is ready for use.
type SharedRoles struct {
	mu       sync.Mutex
	findings map[Endpoint]finding
	// checks has a channel for each role check that runs. It closes when the others are to wait no longer.
	checks map[Endpoint]chan struct{}
}

// finding is a server's role, or the failure to learn it.
type finding struct {
	role *role
	at   time.Time
}

func (f finding) fresh() bool { return time.Since(f.at) < sharedRoleTTL }

// ShareRoles must come before the first Watch.
func (c *Cluster) ShareRoles(shared *SharedRoles) { c.shared = shared }

// record takes nil if the server could not be asked.
func (s *SharedRoles) record(e Endpoint, r *role) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.findings == nil {
		s.findings = map[Endpoint]finding{}
	}
	if _, known := s.findings[e]; !known {
		// Addresses come and go with DNS.
		maps.DeleteFunc(s.findings, func(_ Endpoint, f finding) bool { return !f.fresh() })
	}
	s.findings[e] = finding{r, time.Now()}
}

// latest returns nil if no database has lately seen the endpoint's role.
func (s *SharedRoles) latest(e Endpoint) *role {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.findings[e].fresh() {
		return nil
	}
	return s.findings[e].role
}

// beginCheck returns nil if there is a fresh finding, or once it has waited for another's check. Otherwise the caller is to
// check the endpoint. Others then wait until it calls release, which it may do more than once.
func (s *SharedRoles) beginCheck(ctx context.Context, e Endpoint) (release func()) {
	s.mu.Lock()
	running := s.checks[e]
	if running == nil && !s.findings[e].fresh() {
		defer s.mu.Unlock()
		return s.addCheckLocked(e)
	}
	s.mu.Unlock()
	if running != nil {
		wait.For(ctx, running)
	}
	return nil
}

func (s *SharedRoles) addCheckLocked(e Endpoint) (release func()) {
	if s.checks == nil {
		s.checks = map[Endpoint]chan struct{}{}
	}
	released := make(chan struct{})
	s.checks[e] = released
	return sync.OnceFunc(func() { close(released) })
}

func (s *SharedRoles) endCheck(e Endpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.checks, e)
}
