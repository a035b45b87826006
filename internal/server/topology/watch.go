package topology

import (
	"context"
	"slices"
	"time"

	"pooler/internal/config"
	"pooler/internal/process/panics"
	"pooler/internal/process/wait"
	"pooler/internal/server/backend"
)

// lease is how long a Sponsor's login is used after it was last offered.
const lease = time.Second

// Sponsor lends the watchers its login. It must be comparable.
type Sponsor interface {
	DialWatcher(context.Context, Endpoint) (*backend.Conn, error)
}

// sponsorship is the login that the watchers use.
type sponsorship struct {
	Sponsor
	proven  bool
	renewed time.Time
}

// Watch keeps a connection to each endpoint for a short while, unless any host will do. Call it before each Dial, and
// often while the sponsor has connections, which proves its login. It does not block.
func (c *Cluster) Watch(sponsor Sponsor, proven bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.want == config.AnySession {
		return
	}
	now, old := time.Now(), c.sponsor
	if old.Sponsor == sponsor {
		c.sponsor.proven, c.sponsor.renewed = old.proven || proven, now
	} else if now.Sub(old.renewed) > lease || proven && !old.proven {
		c.stopWatchers()
		c.sponsor = sponsorship{sponsor, proven, now}
		c.assignWatchers()
	}
	if !c.supervised {
		c.supervised = true
		go c.supervise()
	}
}

// supervise keeps the watchers in step with DNS. It stops them once the database is out of use, or after a panic, and
// the next Watch starts them again.
func (c *Cluster) supervise() {
	for going := true; going; {
		open := c.resolver.sleep(time.After(pollInterval), nil)
		c.mu.Lock()
		inUse := c.dialing > 0 || time.Since(c.sponsor.renewed) <= lease
		going = open && inUse && panics.Catch(c.log, c.assignWatchers) == nil
		if !going {
			c.stopWatchers()
			c.sponsor, c.supervised = sponsorship{}, false
		}
		c.mu.Unlock()
	}
}

// assignWatchers makes the views match the endpoints. It needs c.mu, as stopWatchers does.
func (c *Cluster) assignWatchers() {
	var list []candidate
	if c.want != config.AnySession {
		list = c.candidates()
	}
	for e, v := range c.views {
		if !slices.ContainsFunc(list, func(choice candidate) bool { return choice.Endpoint == e }) {
			v.unwatch()
			delete(c.views, e)
			c.announce()
		}
	}
	for _, choice := range list {
		v := c.views[choice.Endpoint]
		if v == nil {
			v = new(view)
			c.views[choice.Endpoint] = v
		}
		if v.stop == nil && c.sponsor.Sponsor != nil {
			w := &watcher{cluster: c, candidate: choice, view: v, dial: c.sponsor.DialWatcher}
			var ctx context.Context
			ctx, v.stop = context.WithCancel(c.resolver.ctx)
			go w.run(ctx)
		}
	}
}

func (c *Cluster) stopWatchers() {
	for _, v := range c.views {
		v.unwatch()
	}
}

func (v *view) unwatch() {
	if v.stop != nil {
		v.stop()
	}
	v.stop, v.tried, v.live = nil, false, false
}

// awaitSurvey gives new watchers a moment, or a dial could settle for a primary that the next host has superseded.
func (c *Cluster) awaitSurvey(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		c.mu.Lock()
		pending, news := false, c.news
		for _, v := range c.views {
			pending = pending || v.stop != nil && !v.tried
		}
		c.mu.Unlock()
		if !pending {
			return
		}
		if !wait.For(ctx, news) {
			break
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, v := range c.views {
		v.tried = v.stop != nil // Otherwise each dial would wait again.
	}
}
