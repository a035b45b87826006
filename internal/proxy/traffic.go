package proxy

import (
	"cmp"
	"slices"
	"time"

	"pooler/internal/observe/stats"
	"pooler/internal/process/logging"
)

// Traffic returns a row for each database that has had a pool.
func (p *Proxy) Traffic() []stats.Traffic {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	rows := []stats.Traffic{p.window.Traffic(consoleName, now, p.consoleCounters.Load())}
	for _, db := range p.databases {
		if totals := db.totals(); len(db.groups) > 0 || totals != (stats.Totals{}) {
			rows = append(rows, db.window.Traffic(db.name, now, totals))
		}
	}
	slices.SortFunc(rows, func(a, b stats.Traffic) int { return cmp.Compare(a.Database, b.Database) })
	return rows
}

func (db *database) totals() stats.Totals {
	totals := db.retired.Totals
	for _, g := range db.groups {
		totals.Add(g.counters.Load())
	}
	return totals
}

func (p *Proxy) endPeriod(now time.Time) {
	p.mu.Lock()
	p.window.Tick(now, p.consoleCounters.Load())
	for _, db := range p.databases {
		db.window.Tick(now, db.totals())
	}
	p.mu.Unlock()
	if p.config().LogStats {
		p.log.Info("stats", logging.Stats(stats.Sum(p.Traffic()).Averages)...)
	}
}

// Usage returns a row for the console, and for each database that has had a pool.
func (p *Proxy) Usage() []stats.Usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	rows := []stats.Usage{p.consoleCounters.Usage()}
	rows[0].Database = consoleName
	for _, db := range p.databases {
		row := db.retired
		if len(db.groups) == 0 && row.Totals == (stats.Totals{}) {
			continue
		}
		row.Database, row.Auto = db.name, db.entry.Auto
		for _, g := range db.groups {
			row.Add(g.counted())
		}
		rows = append(rows, row)
	}
	return rows
}

func (g *group) counted() *stats.Usage {
	g.proxy.meters.mu.Lock()
	defer g.proxy.meters.mu.Unlock()
	usage, m := g.counters.Usage(), &g.meter
	// A Describe can miss ahead of its Bind, and a counter must not step back.
	m.hits = max(m.hits, int64(usage.Binds-usage.Misses))
	usage.Hits = uint64(m.hits)
	usage.ActiveTime, usage.IdleTime, usage.PinnedTime = uint64(m.held.Active), uint64(m.held.Idle), uint64(m.held.Pinned)
	return &usage
}
