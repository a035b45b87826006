package registry

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/server/catalog"
	"pooler/internal/server/notify"
	"pooler/internal/server/topology"
)

// database is a name that clients may ask for. Registry.mu guards all but name, catalog and hub.
type database struct {
	name  string
	entry *config.Database
	// pools is keyed by the server's user, and routes by the client's.
	pools  map[string]*Pool
	routes map[string]*Route

	catalog *catalog.Watch

	hub *notify.Hub
	// hubID is the ID of the hub's row in SHOW SERVERS, and hubEndpoint is where it last connected.
	hubID       uint64
	hubEndpoint topology.Endpoint

	pause    *pause
	disabled bool
	clients  int
	// usedAt is when a client last came or left.
	usedAt pool.Instant
	// dropped has the statistics of the pools that are gone.
	dropped stats.Usage
	window  stats.Window
}

// databaseLocked finds or makes a database. It returns nil for a name that is not configured.
func (r *Registry) databaseLocked(name string) *database {
	if db := r.databases[name]; db != nil {
		return db
	}
	entry, ok := r.pooler.Config().Database(name)
	if !ok {
		return nil
	}
	watch := catalog.NewWatch(r.pooler.Log.With(zap.String("database", name)), func() { r.wipeAfterCatalogChange(name) })
	watch.Configure(r.pooler.Config().StatefulFunctionsOf(entry), r.changesOf(entry))
	watch.SetRouting(entry.Reads.Routing != config.RoutingOff)
	r.databases[name] = &database{
		name: name, hub: notify.NewHub(r.pooler.Log), hubID: r.pooler.NextID(), entry: entry, catalog: watch,
		pools: map[string]*Pool{}, routes: map[string]*Route{}, usedAt: pool.Now(), window: stats.NewWindow(time.Now()),
	}
	if entry.Auto {
		r.pooler.Log.Info("registered new auto-database", zap.String("database", name))
	}
	return r.databases[name]
}

// namedLocked finds the database that a console command names.
func (r *Registry) namedLocked(name string) (*database, error) {
	if db := r.databaseLocked(name); db != nil {
		return db, nil
	}
	return nil, fmt.Errorf("no such database: %s", name)
}

// dropPoolLocked forgets a pool, which the caller closes, and keeps its statistics.
func (db *database) dropPoolLocked(p *Pool) {
	db.dropped.Add(p.usage())
	delete(db.pools, p.User)
	clear(db.routes)
}

// ForgetUnused drops empty pools, and the databases that "*" has made and nobody uses.
func (r *Registry) ForgetUnused(now pool.Instant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	cfg := r.pooler.Config()
	for key := range r.authPools {
		r.forgetAuthPoolLocked(key)
	}
	for _, db := range r.databases {
		if db.forgettableLocked() && pool.Passed(db.usedAt, cfg.AutodbIdleTimeout, now) {
			r.forgetLocked(db)
			continue
		}
		for _, p := range db.pools {
			p.dropStandbysLocked(false)
			if cfg.PoolIdleTimeout == 0 || p.clients > 0 || p.Snapshot() != (pool.Snapshot{}) || p.Settings().MinSize > 0 {
				p.usedAt = now
			} else if pool.Passed(p.usedAt, cfg.PoolIdleTimeout, now) {
				r.pooler.Log.Info("cleaning up idle pool", p.Fields()...)
				db.dropPoolLocked(p)
				p.close()
			}
		}
	}
}

// makeRoomLocked bounds the databases that "*" makes, by forgetting the one that has been unused longest.
func (r *Registry) makeRoomLocked(name string) error {
	const maxAutoDatabases = 10_000
	if r.databases[name] != nil || len(r.databases) < len(r.pooler.Config().Databases)+maxAutoDatabases {
		return nil
	}
	var oldest *database
	for _, db := range r.databases {
		if db.forgettableLocked() && (oldest == nil || db.usedAt < oldest.usedAt) {
			oldest = db
		}
	}
	if oldest == nil {
		return proto.Fatalf(proto.ConfigurationLimit, `at most %d databases can be in use through "*"`, maxAutoDatabases)
	}
	r.forgetLocked(oldest)
	return nil
}

func (db *database) forgettableLocked() bool {
	return db.entry.Auto && db.clients == 0 && db.pause == nil && !db.disabled
}

func (r *Registry) forgetLocked(db *database) {
	delete(r.databases, db.name)
	for _, p := range db.pools {
		p.close()
	}
}
