package topology

import (
	"cmp"
	"context"
	"fmt"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/process/panics"
	"pooler/internal/server/backend"
)

// Two of Unwanted's reasons call for more than retiring a connection once it is free.
const (
	// Superseded is a primary whose standby has been promoted: whatever it still commits is lost.
	Superseded = "the host " + replaced
	// Silent is a host that will not acknowledge a close either.
	Silent = "the host has stopped answering"

	replaced = "has been replaced by a promoted standby"
)

// view is what is known of one endpoint's role. The cluster's lock owns it.
type view struct {
	role   *role // the latest; it outlasts an outage, so that writes never go back to a superseded primary
	silent bool

	stop        context.CancelFunc // its watcher; nil if there is none
	tried, live bool               // the watcher has a first result; it is connected
}

// objection says why a server in this role must not be used, or nothing. It needs c.mu, as judge and the next do.
func (c *Cluster) objection(r role) string {
	for _, v := range c.views {
		if v.role != nil && v.role.supersedes(r) {
			return replaced
		}
	}
	if c.want == config.PreferStandby && !r.standby && c.hasStandby() {
		return "is not a standby"
	}
	return r.misfit(c.want)
}

func (c *Cluster) hasStandby() bool {
	for e, v := range c.views {
		if h := find(c.hosts, e.Host, e.Port); h != nil && v.live && v.role.standby && h.faults[e.Addr] == nil {
			return true
		}
	}
	return false
}

// judge is Unwanted's part for roles.
func (c *Cluster) judge(e Endpoint) string {
	v := c.views[e]
	if v == nil || v.role == nil {
		return ""
	}
	if objection := c.objection(*v.role); objection != "" {
		return "the host " + objection
	} else if v.silent {
		return Silent
	}
	return ""
}

// sift drops the candidates that a watcher sees in the wrong role, and sets the others' handicaps.
func (c *Cluster) sift(list []candidate) (kept []candidate, dropped error) {
	for _, choice := range list {
		if v := c.views[choice.Endpoint]; v != nil {
			objection := ""
			if v.role != nil {
				objection = c.objection(*v.role)
			}
			switch {
			case objection != "" && v.live && c.want != config.PreferStandby: // whose standby may fail this very dial
				dropped = join(dropped, c.wrongRole(choice.Endpoint, objection))
				continue
			case v.tried && !v.live:
				choice.handicap = lastResort
			case objection != "" || c.want == config.PreferStandby && v.role != nil && !v.role.standby:
				choice.handicap = secondBest
			}
		}
		kept = append(kept, choice)
	}
	return kept, dropped
}

// wrongRoleError passes by itself, at a promotion, so clients wait.
type wrongRoleError struct{ error }

func (c *Cluster) wrongRole(e Endpoint, objection string) error {
	return wrongRoleError{fmt.Errorf("%s %s, and target_session_attrs is %s", e, objection, c.want)}
}

// vetting adds a check of the role to each login: a watcher's word is a moment old, and is about another connection.
func (c *Cluster) vetting(dial DialFunc) DialFunc {
	return func(ctx context.Context, e Endpoint) (*backend.Conn, error) {
		conn, err := dial(ctx, e)
		if err != nil {
			return nil, err
		}
		panicked := panics.Catch(c.log, func() { err = c.vet(ctx, conn, e) })
		if failure := cmp.Or(panicked, err); failure != nil {
			conn.Close(closeTimeout)
			return nil, failure
		}
		return conn, nil
	}
}

func (c *Cluster) vet(ctx context.Context, conn *backend.Conn, e Endpoint) error {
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
	if v := c.views[e]; v != nil && !v.live {
		c.record(e, v, r)
	}
	r.personal = false // it is this connection's own
	if objection := c.objection(r); objection != "" {
		return c.wrongRole(e, objection)
	}
	return nil
}

func (c *Cluster) watchedRole(e Endpoint) (role, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if v := c.views[e]; v != nil && v.live {
		return *v.role, true
	}
	return role{}, false
}

// record needs c.mu, as announce does.
func (c *Cluster) record(e Endpoint, v *view, r role) {
	old := v.role
	v.role, v.silent = &r, false
	if old != nil && *old == r {
		return
	}
	if old == nil || old.kind != r.kind || old.timeline != r.timeline {
		c.log.Info("host role", zap.Stringer("server", e), zap.Stringer("role", r.kind), zap.Uint64("timeline", r.timeline))
	}
	c.announce()
}

// announce wakes the dials that wait for news of the hosts.
func (c *Cluster) announce() {
	close(c.news)
	c.news = make(chan struct{})
}
