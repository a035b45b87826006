package proxy

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/netio"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/server/backend"
	"pooler/internal/server/budget"
	"pooler/internal/session"
	"pooler/internal/sql/settings"
)

const reasonReconfigured = "database configuration changed"

// group is one pool: the backends of one server user in one database, and what their clients share.
type group struct {
	account
	database *database
	pool     *pool.Pool
	shared   *session.Shared
	counters stats.Counters
	meter    meter        // meters.mu guards it
	cancels  atomic.Int64 // requests on their way

	// Proxy.mu guards these.
	clients int
	usedAt  pool.Instant // when it last had a client or a backend
	seats   *pool.Pool   // nil until a replication connection comes

	mu         sync.Mutex // guards all below
	settings   config.Pool
	servers    map[*server]struct{}
	parameters settings.Values                     // as the newest backend reported them
	greetings  map[settings.Values]settings.Values // what a backend reported under these startup parameters
}

func (p *Proxy) newGroup(db *database, user string) *group {
	g := &group{
		account: account{proxy: p, databaseName: db.name, user: user}, database: db,
		shared: session.NewShared(), servers: map[*server]struct{}{},
	}
	g.pool, g.usedAt = p.newPool(db.name, g), pool.Now()
	g.budget = p.ledger.Open(user, &g.account, g.pool)
	if s := p.succession.Load(); s != nil {
		g.pool.SetCap(s.capOf(g))
	} else if p.handover.Load() != nil {
		g.pool.SetCap(0)
	}
	g.configure(p.config())
	return g
}

// configure applies a configuration. The caller holds Proxy.mu.
func (g *group) configure(cfg *generation) {
	entry := g.database.entry
	resolved := cfg.Pool(entry, g.user)
	g.mu.Lock()
	g.settings = resolved
	g.mu.Unlock()
	if g.account.configure(cfg, entry) {
		g.forgetGreetings()
		g.pool.Reconnect(reasonReconfigured)
		if g.seats != nil {
			g.seats.Reconnect(reasonReconfigured)
		}
	}
	limits := pool.Limits{
		Size:           resolved.Size,
		MinSize:        resolved.MinSize,
		ReserveSize:    resolved.ReserveSize,
		ReserveTimeout: resolved.ReserveTimeout,
		WaitTimeout:    resolved.QueryWaitTimeout,
		Lifetime:       resolved.ServerLifetime,
		IdleTimeout:    cfg.ServerIdleTimeout,
		ConnectTimeout: cfg.ServerConnectTimeout,
		MaxBackoff:     cfg.ServerLoginRetry,
		RoundRobin:     cfg.ServerRoundRobin,
		Database:       pool.Quota{Name: g.database.name, Max: resolved.MaxDBConnections},
		User:           pool.Quota{Name: g.user, Max: resolved.MaxUserConnections},
		Budget:         g.budget.Configure(entry, budget.PoolSize(cfg.Config, entry, g.user)),
	}
	if g.seats != nil && resolved.Size > 0 {
		limits.Twin = pool.Quota{Name: g.database.name + "\x00" + g.user, Max: resolved.Size + resolved.ReserveSize}
	}
	g.pool.SetLimits(limits)
	g.keepWarm()
	if g.seats != nil {
		limits.IdleTimeout, limits.Budget = patrolInterval, [3]string{}
		g.seats.SetLimits(limits)
	}
}

// close is for a group that has been dropped.
func (g *group) close() {
	g.budget.Close()
	g.pool.Close()
	if g.seats != nil {
		g.seats.Close()
	}
}

// addClients counts clients in or out. The caller holds Proxy.mu.
func (g *group) addClients(n int) {
	g.database.clients += n
	g.usedAt = pool.Now()
	g.database.usedAt = g.usedAt
	g.clients += n
	if g.clients == 0 || g.clients == n {
		g.keepWarm()
	}
}

// keepWarm follows PgBouncer, where min_pool_size needs a client or a forced user.
func (g *group) keepWarm() { g.pool.KeepWarm(g.clients > 0 || g.database.entry.User != "") }

// Dial opens a backend for the pool.
func (g *group) Dial(ctx context.Context) (pool.Conn, error) {
	login, at, err := g.dial(ctx, purpose{use: budget.Pooled})
	if err != nil {
		return nil, err
	}
	s := &server{
		group: g, id: g.proxy.lastID.Add(1), login: login, endpoint: at, conn: netio.New(login.Net),
		since: time.Now(), state: session.NewBackend(login.PID, login.Parameters, g.setup()),
	}
	if g.proxy.config().LogConnections {
		g.proxy.log.Info("server connected", append(s.fields(), zap.String("from", addressOf(login.Net.LocalAddr())))...)
	}
	return s, nil
}

// Temporary reports whether a failed dial is worth repeating.
func (g *group) Temporary(err error) bool { return backend.Temporary(err) }

func (g *group) addServer(s *server) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.servers[s] = struct{}{}
	if size := g.settings.Size; size > 0 && len(g.servers) > size {
		g.proxy.log.Warn("taking connection from reserve_pool", s.fields()...)
	}
	if parameters := s.state.Parameters(); parameters != g.parameters {
		g.parameters, g.greetings = parameters, nil
	}
}

func (g *group) removeServer(s *server) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.servers, s)
}

func (g *group) allServers() []*server {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.servers))
}
