package topology

import (
	"context"
	"slices"
	"time"

	"pooler/internal/config"
	"pooler/internal/process/panics"
	"pooler/internal/server/backend"
)

// loginTTL is how long a WatcherDialer is used after it was last offered.
const loginTTL = time.Second

// WatcherDialer logs in for the watchers. It must be comparable.
type WatcherDialer interface {
	DialWatcher(context.Context, Endpoint) (*backend.Conn, error)
	// DialRoleCheck opens a brief connection, for which there may be room where a watcher has none.
	DialRoleCheck(context.Context, Endpoint) (*backend.Conn, error)
	// WatcherMustLeave reports whether a pool needs the place that the connection takes on its server.
	WatcherMustLeave(*backend.Conn) bool
}

// watcherLogin is the login that the watchers use.
type watcherLogin struct {
	WatcherDialer
	verified  bool
	offeredAt time.Time
}

// Watch keeps a connection to each endpoint for a short while, unless any host will do. Call it before each Dial, and often
// with verified set while the dialer has backends, which show that its login works. It does not block.
func (c *Cluster) Watch(dialer WatcherDialer, verified bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.want == config.AnySession {
		return
	}
	now, old := time.Now(), c.login
	if old.WatcherDialer == dialer {
		c.login.verified, c.login.offeredAt = old.verified || verified, now
	} else if now.Sub(old.offeredAt) > loginTTL || verified && !old.verified {
		c.stopWatchersLocked()
		c.login = watcherLogin{dialer, verified, now}
		c.assignWatchersLocked()
	}
	if !c.supervised {
		c.supervised = true
		go c.supervise()
	}
}

// supervise keeps the watchers in step with DNS. It stops them once the database has no connections, or after a panic,
// and the next Watch starts them again.
func (c *Cluster) supervise() {
	for going := true; going; {
		open := c.resolver.sleep(time.After(pollInterval), nil)
		c.mu.Lock()
		c.restIfUnusedLocked()
		connected := c.dialing > 0 || time.Since(c.login.offeredAt) <= loginTTL
		going = open && connected && panics.Catch(c.log, c.assignWatchersLocked) == nil
		if !going {
			c.stopWatchersLocked()
			c.login, c.supervised = watcherLogin{}, false
		}
		c.mu.Unlock()
	}
}

// assignWatchersLocked gives each endpoint a state and a watcher, and drops those of endpoints that have gone.
func (c *Cluster) assignWatchersLocked() {
	var list []candidate
	if c.want != config.AnySession {
		list = c.candidatesLocked()
	}
	for e, state := range c.states {
		if !slices.ContainsFunc(list, func(choice candidate) bool { return choice.Endpoint == e }) {
			state.unwatch()
			delete(c.states, e)
			c.signalChangeLocked()
		}
	}
	for _, choice := range list {
		state := c.states[choice.Endpoint]
		if state == nil {
			state = new(endpointState)
			c.states[choice.Endpoint] = state
		}
		if state.stop == nil && c.login.WatcherDialer != nil {
			w := &watcher{cluster: c, candidate: choice, state: state, dialer: c.login.WatcherDialer}
			var ctx context.Context
			ctx, state.stop = context.WithCancel(c.resolver.ctx)
			go w.run(ctx)
		}
	}
}

func (c *Cluster) stopWatchersLocked() {
	for _, state := range c.states {
		state.unwatch()
	}
}

func (state *endpointState) unwatch() {
	if state.stop != nil {
		state.stop()
	}
	state.stop, state.polled, state.connected = nil, false, false
}
