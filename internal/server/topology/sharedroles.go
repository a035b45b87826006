package topology

import (
	"context"
	"errors"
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

// beginCheck returns a function if the caller is to check the endpoint, which lets the others go on. It may be called
// twice. Otherwise there is a fresh finding, or another's check has been waited for.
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

// lookForPromotion is what a watcher does while it has no room for its connection.
func (w *watcher) lookForPromotion(ctx context.Context) {
	var needed bool
	w.update(ctx, func() { needed = w.mayMissPromotionLocked() })
	if !needed {
		return
	}
	shared := w.cluster.shared
	if release := shared.beginCheck(ctx, w.Endpoint); release != nil {
		defer release()
		defer shared.endCheck(w.Endpoint)
		w.checkBriefly(ctx, release)
	}
	if r := shared.latest(w.Endpoint); r != nil {
		w.update(ctx, func() { w.setSharedRoleLocked(*r) })
	}
}

// mayMissPromotionLocked is false for the primary in use, whose places the pools need most.
func (w *watcher) mayMissPromotionLocked() bool {
	known := w.state.role
	return len(w.cluster.states) > 1 && (known == nil || known.standby || w.cluster.rejectReasonLocked(*known) == replaced)
}

// checkBriefly logs in, asks for the role and leaves.
func (w *watcher) checkBriefly(ctx context.Context, release func()) {
	limited, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	a := newAttempt(w.candidate)
	go func() {
		// No client waits longer for a host that does not answer.
		if wait.For(limited, a.silence.C) {
			release()
			w.update(ctx, w.markPolledLocked)
		}
	}()
	a.run(limited, w.cluster, w.dialer.DialRoleCheck)
	if errors.Is(a.err, ErrNoRoom) { // The limit may be one that another database's login does not have.
		return
	}
	var found *role
	if a.conn != nil {
		defer a.conn.Close(closeTimeout)
		r, err := poll(ctx, a.conn, nil)
		if err == nil {
			found = &r
		}
	}
	w.cluster.shared.record(w.Endpoint, found)
}

func (w *watcher) setSharedRoleLocked(r role) {
	old := w.state.sharedRole
	w.state.sharedRole = r
	if old.system != r.system || old.timeline != r.timeline {
		w.cluster.roleChanges++
		w.cluster.signalChangeLocked()
	}
}
