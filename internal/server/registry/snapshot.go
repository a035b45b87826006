package registry

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/server/backend"
)

// Database is one database at one moment.
type Database struct {
	Name                 string
	Entry                *config.Database
	Clients, Connections int
	Paused, Disabled     bool
	// Users has the server users that it has pools for.
	Users []string
	// Listener is nil unless its listeners share a connection, which then has this ID and age.
	Listener      *backend.Conn
	ListenerID    uint64
	ListenerSince time.Time
}

// Databases describes every database.
func (r *Registry) Databases() (databases []Database) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, db := range r.databases {
		listener, since := db.hub.Connection()
		databases = append(databases, Database{
			Name: db.name, Entry: db.entry, Clients: db.clients, Connections: r.manager.DatabaseConnections(db.name),
			Paused: db.pause != nil, Disabled: db.disabled, Users: slices.Collect(maps.Keys(db.pools)),
			Listener: listener, ListenerID: db.hubID, ListenerSince: since,
		})
	}
	return databases
}

// UserClients counts each connected user's clients.
func (r *Registry) UserClients() map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.userClients)
}

// UserConnections counts a user's server connections.
func (r *Registry) UserConnections(user string) int { return r.manager.UserConnections(user) }

// Traffic returns a row for the console, and for each database that has had a pool.
func (r *Registry) Traffic() []stats.Traffic {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	rows := []stats.Traffic{r.consoleWindow.Traffic(config.ConsoleName, now, r.ConsoleCounters.Load())}
	for _, db := range r.databases {
		if db.hasHadPoolLocked() {
			rows = append(rows, db.window.Traffic(db.name, now, db.totalsLocked()))
		}
	}
	slices.SortFunc(rows, func(a, b stats.Traffic) int { return cmp.Compare(a.Database, b.Database) })
	return rows
}

// Usage has the same rows as Traffic, for the metrics.
func (r *Registry) Usage() []stats.Usage {
	r.mu.Lock()
	defer r.mu.Unlock()
	rows := []stats.Usage{r.ConsoleCounters.Usage()}
	rows[0].Database = config.ConsoleName
	for _, db := range r.databases {
		if !db.hasHadPoolLocked() {
			continue
		}
		row := db.dropped
		row.Database, row.Auto = db.name, db.entry.Auto
		for _, p := range db.pools {
			row.Add(p.usage())
		}
		rows = append(rows, row)
	}
	return rows
}

// EndStatsPeriod is called every stats_period.
func (r *Registry) EndStatsPeriod(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.consoleWindow.Tick(now, r.ConsoleCounters.Load())
	for _, db := range r.databases {
		db.window.Tick(now, db.totalsLocked())
	}
}

func (db *database) hasHadPoolLocked() bool {
	return len(db.pools) > 0 || db.dropped.Totals != (stats.Totals{})
}

func (db *database) totalsLocked() stats.Totals {
	totals := db.dropped.Totals
	for _, p := range db.pools {
		totals.Add(p.Counters.Load())
	}
	return totals
}
