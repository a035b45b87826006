package proxy

import (
	"cmp"
	"slices"
	"time"

	"pooler/internal/logging"
	"pooler/internal/stats"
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
