package inspect

import (
	"cmp"
	"fmt"
	"slices"

	"pooler/internal/config"
	"pooler/internal/observe/advice"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/server/registry"
)

// Sample adds to every pool's history. It is called once a second.
func (v *Views) Sample(now pool.Instant) {
	v.of.Relay.CollectHoldTimes(now)
	elapsed := now - pool.Instant(v.sampledAt.Swap(int64(now)))
	v.of.Registry.SamplePools(elapsed)
	v.of.Upstream.SampleReads(now)
}

// History returns the last minutes of each pool.
func (v *Views) History() (rows []stats.PoolHistory) {
	end := pool.WallTime(pool.Instant(v.sampledAt.Load()))
	for _, p := range v.sortedPools() {
		p.History(func(h *advice.History) {
			rows = append(rows, stats.PoolHistory{Database: p.Database, User: p.User, End: end, Samples: h.Samples()})
		})
	}
	return rows
}

// Advice returns a row for each pool.
func (v *Views) Advice() []stats.Advice {
	var pools []advice.Pool
	budgets := v.Budgets()
	for _, p := range v.sortedPools() {
		settings := p.Settings()
		described := advice.Pool{
			Database: p.Database, User: p.User, Server: fmt.Sprint(settings.Database.Hosts), Size: settings.Size,
			Cores: cmp.Or(settings.Database.ServerCores, v.of.Pooler.Config().ServerCores), SessionMode: settings.Mode == config.SessionMode,
			FIFO: v.of.Pooler.Config().QueuePolicy == config.FIFOQueue, Applications: applicationRows(p),
		}
		described.Limits = slices.DeleteFunc([]advice.Limit{
			{Setting: "max_db_connections", Max: settings.MaxDBConnections},
			{Setting: "max_user_connections", Max: settings.MaxUserConnections},
		}, func(limit advice.Limit) bool { return limit.Max == 0 })
		if limit, ok := advice.BudgetLimit(budgets, p.Database, p.User); ok {
			described.Limits = append(described.Limits, limit)
		}
		p.History(func(h *advice.History) { described.Past = h.Past() })
		pools = append(pools, described)
	}
	return advice.Advise(pools)
}

func (v *Views) sortedPools() []*registry.Pool {
	return slices.SortedFunc(slices.Values(v.of.Registry.Pools("")), func(a, b *registry.Pool) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.User, b.User))
	})
}
