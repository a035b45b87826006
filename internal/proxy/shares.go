package proxy

import (
	"context"
	"slices"
	"time"

	"pooler/internal/pool"
	"pooler/internal/process/takeover"
	"pooler/internal/process/wait"
)

// During a takeover, two processes share each pool's size and its pauses.

// share sets this process's caps, and returns the other's.
func (h *handover) share() map[takeover.Pool]int {
	const turn = 500 * time.Millisecond
	caps := map[takeover.Pool]int{}
	for _, g := range h.proxy.groupsOf("") {
		name := g.name()
		if h.shares[name] == nil {
			h.shares[name] = new(takeover.Share)
		}
		ours := g.usage()
		h.caps[g.pool], caps[name] = h.shares[name].Next(ours, h.caps[g.pool], h.report.Pools[name], pool.Now()/turn%2 == 0)
		g.pool.SetCap(h.caps[g.pool])
	}
	return caps
}

func (g *group) name() takeover.Pool { return takeover.Pool{Database: g.databaseName, User: g.user} }

func (g *group) usage() takeover.Usage {
	snapshot := g.pool.Snapshot()
	usage := takeover.Usage{Open: snapshot.Open(), Demand: snapshot.Active + snapshot.Waiting}
	for _, s := range g.allServers() {
		if c := s.linked(); c != nil {
			c.mu.Lock()
			if c.server == s && c.keepsBackend() {
				usage.Kept++
			}
			c.mu.Unlock()
		}
	}
	g.proxy.mu.Lock()
	if g.clients > usage.Kept { // or an occasional request would always wait for a place and a login
		usage.Demand = max(usage.Demand, usage.Kept+1)
	}
	g.proxy.mu.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	usage.Size = g.settings.Size
	return usage
}

// uncap needs p.mu.
func (p *Proxy) uncap() {
	for _, g := range p.groups {
		g.pool.SetCap(pool.Uncapped)
	}
}

// pauses lists the paused databases, and then "" for all, which would refuse any after it.
func (p *Proxy) pauses() (names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, db := range p.databases {
		if db.pause != nil {
			names = append(names, db.name)
		}
	}
	if p.pause != nil {
		names = append(names, "")
	}
	return names
}

// followPauses copies the other process's pauses. It returns those under which no server connection is left here.
// Errors mean a database that only one of the two has, or a shutdown.
func (p *Proxy) followPauses(names []string) (complete []string) {
	own := p.pauses()
	for _, name := range own {
		if !slices.Contains(names, name) {
			_ = p.Resume(name)
		}
	}
	for _, name := range names {
		if !slices.Contains(own, name) {
			_, _ = p.beginPause(name)
		}
		if !slices.ContainsFunc(p.poolsOf(name), func(each *pool.Pool) bool { return each.Snapshot().Open() > 0 }) {
			complete = append(complete, name)
		}
	}
	return complete
}

// awaitPredecessorsPause returns once no older process has a connection to the paused database.
func (p *Proxy) awaitPredecessorsPause(ctx context.Context, name string) error {
	return wait.Until(ctx, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		s := p.succession.Load()
		return s == nil || slices.Contains(s.paused, name)
	})
}
