package proxy

import (
	"cmp"
	"fmt"
	"slices"

	"pooler/internal/config"
	"pooler/internal/observe/advice"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
)

// Holders returns a row for each kind of client that holds backends or has lately, the heaviest first.
func (p *Proxy) Holders() []stats.Holder {
	holding, now := map[advice.HolderKey]stats.Holder{}, pool.Now()
	for _, c := range p.allClients() {
		c.collect(now)
		c.countHold(holding, now)
	}
	p.meters.mu.Lock()
	defer p.meters.mu.Unlock()
	return p.meters.ledger.Holders(holding)
}

func (c *client) countHold(holding map[advice.HolderKey]stats.Holder, now pool.Instant) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.server == nil && c.riding == nil {
		return
	}
	who := c.who()
	row := holding[who]
	switch c.holding() {
	case heldIdle:
		row.Idle++
	case heldPinned:
		row.Pinned++
	default:
		row.Active++
	}
	row.Longest = max(row.Longest, now-c.clock.linkedAt)
	holding[who] = row
}

// History returns the last minutes of each pool.
func (p *Proxy) History() []stats.PoolHistory {
	groups := p.sortedGroups()
	rows := make([]stats.PoolHistory, len(groups))
	p.meters.mu.Lock()
	defer p.meters.mu.Unlock()
	end := wallTime(p.meters.sampledAt)
	for i, g := range groups {
		rows[i] = stats.PoolHistory{Database: g.database.name, User: g.user, End: end, Samples: g.meter.record.Samples()}
	}
	return rows
}

// Advice returns a row for each pool.
func (p *Proxy) Advice() []stats.Advice {
	groups, budgets := p.sortedGroups(), p.Budgets()
	pools := make([]advice.Pool, len(groups))
	for i, g := range groups {
		pools[i] = g.describe(budgets)
	}
	p.meters.mu.Lock()
	for i, g := range groups {
		pools[i].Past = g.meter.record.Past()
	}
	p.meters.mu.Unlock()
	return advice.Advise(pools)
}

func (g *group) describe(budgets []stats.Budget) advice.Pool {
	g.mu.Lock()
	settings := g.settings
	g.mu.Unlock()
	described := advice.Pool{
		Database: g.database.name, User: g.user, Server: fmt.Sprint(settings.Database.Hosts), Size: settings.Size,
		Cores: cmp.Or(settings.Database.ServerCores, g.proxy.config().ServerCores), SessionMode: settings.Mode == config.SessionMode,
	}
	described.Limits = slices.DeleteFunc([]advice.Limit{
		{Setting: "max_db_connections", Max: settings.MaxDBConnections},
		{Setting: "max_user_connections", Max: settings.MaxUserConnections},
	}, func(limit advice.Limit) bool { return limit.Max == 0 })
	if limit, ok := advice.BudgetLimit(budgets, g.database.name, g.user); ok {
		described.Limits = append(described.Limits, limit)
	}
	return described
}
