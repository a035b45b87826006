package inspect

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"pooler/internal/config"
	"pooler/internal/observe/advice"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/process/panics"
	"pooler/internal/server/registry"
)

// Sample adds to every pool's history. It is called once a second.
func (v *Views) Sample(now pool.Instant) {
	v.of.Relay.CollectHoldTimes(now)
	elapsed := now - pool.Instant(v.sampledAt.Swap(int64(now)))
	v.of.Registry.SamplePools(elapsed)
	v.markFaults()
	v.of.Upstream.SampleReads(now)
}

// markFaults keeps the seconds of a fault out of the sizing, even if nobody looks meanwhile. It asks no server.
func (v *Views) markFaults() {
	holders := sync.OnceValue(func() map[advice.PoolKey][]advice.Holder { return v.readActivity().holders() })
	for _, p := range v.of.Registry.PoolsInUse() {
		var latest stats.Sample
		p.History(func(h *advice.History) { latest = h.Latest() })
		if latest == (stats.Sample{}) {
			continue
		}
		o := observe(p)
		if o.Present.NeedsHolders(latest) {
			o.Present.Holders = holders()[keyOf(p)]
			o.Applications = applicationRows(p)
		}
		markFault(p, o.Pool)
	}
}

func markFault(p *registry.Pool, described advice.Pool) {
	if lasted := advice.FaultAge(described); lasted > 0 {
		p.History(func(h *advice.History) { h.MarkFault(lasted) })
	}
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

// Advice is the one diagnosis that all views share. It has a row for each fault of no pool, and then one for each pool.
func (v *Views) Advice() []stats.Advice {
	var pools []observed
	clients, suspended := v.readActivity(), v.State() == stats.Suspended
	holders := clients.holders()
	for _, p := range v.sortedPools() {
		o := observe(p)
		o.Present.Suspended, o.Present.Holders = suspended, holders[keyOf(p)]
		pools = append(pools, o)
	}
	// The two change different pools: those that have no backend, and those that have.
	var asking sync.WaitGroup
	empty, open := partition(pools)
	asking.Go(func() { _ = panics.Catch(v.of.Pooler.Log, func() { v.checkServers(empty) }) })
	v.askAboutLocks(open, clients)
	asking.Wait()

	described, budgets := make([]advice.Pool, len(pools)), advice.BudgetLimits(v.Budgets())
	for i := range pools {
		described[i] = v.describe(&pools[i], budgets)
	}
	return append(v.admission(pools).Rows(), advice.Advise(described)...)
}

func partition(pools []observed) (empty, open []*observed) {
	for i := range pools {
		if pools[i].Present.Open == 0 {
			empty = append(empty, &pools[i])
		} else {
			open = append(open, &pools[i])
		}
	}
	return empty, open
}

// describe adds what sizing needs.
func (v *Views) describe(o *observed, budgets map[advice.PoolKey]advice.Limit) advice.Pool {
	p, cfg, settings := o.Pool, v.of.Pooler.Config(), o.source.Settings()
	p.Cores = cmp.Or(settings.Database.ServerCores, cfg.ServerCores)
	p.FIFO = cfg.QueuePolicy == config.FIFOQueue
	p.Applications = applicationRows(o.source)
	p.Limits = slices.DeleteFunc([]advice.Limit{
		{Setting: "max_db_connections", Max: settings.MaxDBConnections},
		{Setting: "max_user_connections", Max: settings.MaxUserConnections},
	}, func(limit advice.Limit) bool { return limit.Max == 0 })
	if limit, ok := budgets[keyOf(o.source)]; ok {
		p.Limits = append(p.Limits, limit)
	}
	markFault(o.source, p)
	o.source.History(func(h *advice.History) { p.Past = h.Past() })
	return p
}

func (v *Views) admission(pools []observed) advice.Admission {
	paused, disabled := v.of.Registry.Restrictions()
	slices.Sort(paused)
	slices.Sort(disabled)
	paused = slices.DeleteFunc(paused, func(name string) bool {
		_, hasPool := slices.BinarySearchFunc(pools, name, func(o observed, name string) int { return cmp.Compare(o.Database, name) })
		return name == "" || hasPool
	})
	return advice.Admission{
		State: v.State(), Paused: paused, Disabled: disabled, Refusals: v.of.Pooler.Refusals.Recent(time.Now()),
		Clients: int(v.of.Admitted.Load()), MaxClients: v.of.Pooler.Config().MaxClientConn,
	}
}

func (v *Views) sortedPools() []*registry.Pool {
	return slices.SortedFunc(slices.Values(v.of.Registry.Pools("")), func(a, b *registry.Pool) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.User, b.User))
	})
}
