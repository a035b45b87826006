package topology

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/process/panics"
	"pooler/internal/server/backend"
)

// Two of CloseReason's reasons call for more than retiring a connection once it is free.
const (
	// Superseded is a primary whose standby has been promoted: whatever it still commits is lost.
	Superseded = "the host " + replaced
	// Silent is a host that will not acknowledge a close either.
	Silent = "the host has stopped answering"

	replaced = "has been replaced by a promoted standby"
)

// roleCheckTimeout bounds the queries that follow a login, also where server_connect_timeout is off.
const roleCheckTimeout = 5 * time.Second

// endpointState is what is known of one endpoint's role. The cluster's lock owns it.
type endpointState struct {
	role   *role // The latest role outlasts an outage, so that writes never go back to a superseded primary.
	silent bool
	// sharedRole is newer than role, or zero. It can only supersede, since a proxy may lead each database to another server.
	sharedRole role

	stop              context.CancelFunc // stop ends the endpoint's watcher, and is nil if there is none.
	polled, connected bool               // The watcher has had a result since it began or rested, and is connected now.
}

// rejectReasonLocked says why a server in this role must not be used, or nothing.
func (c *Cluster) rejectReasonLocked(r role) string {
	for _, state := range c.states {
		if state.role != nil && state.role.supersedes(r) || state.sharedRole.supersedes(r) {
			return replaced
		}
	}
	if c.want == config.PreferStandby && !r.standby && c.hasStandbyLocked() {
		return "is not a standby"
	}
	return r.mismatch(c.want)
}

func (c *Cluster) hasStandbyLocked() bool {
	for e, state := range c.states {
		if h := find(c.hosts, e.Host, e.Port); h != nil && state.connected && state.role.standby && h.backoffs[e.Addr] == nil {
			return true
		}
	}
	return false
}

// roleCloseReasonLocked is CloseReason's part for roles.
func (c *Cluster) roleCloseReasonLocked(e Endpoint) string {
	state := c.states[e]
	if state == nil || state.role == nil {
		return ""
	}
	if reason := c.rejectReasonLocked(*state.role); reason != "" {
		return "the host " + reason
	} else if state.silent {
		return Silent
	}
	return ""
}

// filterByRoleLocked drops the candidates that a watcher sees in the wrong role, and ranks the others by role.
func (c *Cluster) filterByRoleLocked(list []candidate) (kept []candidate, dropped error) {
	for _, choice := range list {
		if state := c.states[choice.Endpoint]; state != nil {
			reason := ""
			if state.role != nil {
				reason = c.rejectReasonLocked(*state.role)
			}
			switch {
			case reason != "" && state.connected && c.want != config.PreferStandby: // With prefer-standby, the standby may fail this very dial.
				dropped = join(dropped, c.wrongRoleLocked(choice.Endpoint, reason))
				continue
			case state.polled && !state.connected:
				choice.roleRank = lastResort
			case reason != "" || c.want == config.PreferStandby && state.role != nil && !state.role.standby:
				choice.roleRank = secondBest
			}
		}
		kept = append(kept, choice)
	}
	return kept, dropped
}

// wrongRoleError passes by itself, at a promotion, so clients wait.
type wrongRoleError struct{ error }

func (c *Cluster) wrongRoleLocked(e Endpoint, reason string) error {
	return wrongRoleError{fmt.Errorf("%s %s, and target_session_attrs is %s", e, reason, c.want)}
}

// withRoleCheck adds a check of the role to each login: a watcher's result is a moment old, and is about another
// connection.
func (c *Cluster) withRoleCheck(dial DialFunc) DialFunc {
	return func(ctx context.Context, e Endpoint) (*backend.Conn, error) {
		conn, err := dial(ctx, e)
		if err != nil {
			return nil, err
		}
		panicked := panics.Catch(c.log, func() { err = c.checkRole(ctx, conn, e) })
		if failure := cmp.Or(panicked, err); failure != nil {
			conn.Close(closeTimeout)
			return nil, failure
		}
		return conn, nil
	}
}

func (c *Cluster) checkRole(ctx context.Context, conn *backend.Conn, e Endpoint) error {
	ctx, cancel := context.WithTimeout(ctx, roleCheckTimeout)
	defer cancel()
	k, err := kindAtLogin(ctx, conn)
	if err != nil {
		return err
	}
	r, watched := c.watchedRole(e)
	if !watched || r.kind != k {
		r, err = askRole(ctx, conn, k)
		if err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if state := c.states[e]; state != nil && !state.connected {
		c.setRoleLocked(e, state, r)
	}
	r.readOnlyPerLogin = false // The setting is this very login's, so it counts.
	if reason := c.rejectReasonLocked(r); reason != "" {
		return c.wrongRoleLocked(e, reason)
	}
	return nil
}

func (c *Cluster) watchedRole(e Endpoint) (role, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if state := c.states[e]; state != nil && state.connected {
		return *state.role, true
	}
	return role{}, false
}

// setRoleLocked stores an endpoint's role, and logs and signals a change.
func (c *Cluster) setRoleLocked(e Endpoint, state *endpointState, r role) {
	old := state.role
	state.role, state.silent, state.sharedRole = &r, false, role{}
	c.shared.record(e, &r)
	if old != nil && *old == r {
		return
	}
	if old == nil || old.kind != r.kind || old.timeline != r.timeline {
		c.log.Info("host role", zap.Stringer("server", e), zap.Stringer("role", r.kind), zap.Uint64("timeline", r.timeline))
	}
	if r.refusal != "" && (old == nil || old.refusal != r.refusal) {
		c.log.Warn("the server hides part of its role, so a superseded or read-only primary may keep its connections",
			zap.Stringer("server", e), zap.String("error", r.refusal))
	}
	c.roleChanges++
	c.signalChangeLocked()
}

// signalChangeLocked wakes the dials that wait for a change in the endpoints' states.
func (c *Cluster) signalChangeLocked() {
	close(c.changed)
	c.changed = make(chan struct{})
}
