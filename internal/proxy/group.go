package proxy

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"pooler/internal/auth"
	"pooler/internal/backend"
	"pooler/internal/config"
	"pooler/internal/netio"
	"pooler/internal/pool"
	"pooler/internal/session"
	"pooler/internal/settings"
	"pooler/internal/stats"
)

// group is one pool: the backends of one server user in one database, and what their clients share.
type group struct {
	proxy    *Proxy
	database *database
	user     string
	pool     *pool.Pool
	shared   *session.Shared
	counters stats.Counters
	cancels  atomic.Int64 // requests on their way

	clients int // Proxy.mu

	mu         sync.Mutex
	settings   config.Pool
	target     backend.Target
	proven     auth.Credential // by the latest client that logged in as user
	servers    map[*server]struct{}
	parameters settings.Values                     // as the newest backend reported them
	greetings  map[settings.Values]settings.Values // what a backend reported under these startup parameters
	lastFault  string                              // of a dial, so that retries do not fill the log
}

func (p *Proxy) newGroup(db *database, user string) *group {
	g := &group{proxy: p, database: db, user: user, shared: session.NewShared(), servers: map[*server]struct{}{}}
	g.pool = p.manager.NewPool(pool.Limits{}, g)
	if p.pause != nil || db.pause != nil {
		g.pool.Pause()
	}
	g.configure(p.config())
	return g
}

// configure applies a configuration. The caller holds Proxy.mu.
func (g *group) configure(cfg *generation) {
	entry := g.database.entry
	resolved := cfg.Pool(entry, g.user)
	target := backend.Target{
		Host: entry.Host, Port: entry.Port, Database: entry.DBName, User: g.user,
		Credential: cfg.auth.Stored(g.user), KeepAlive: cfg.KeepAlive(),
	}
	if target.Host == "" {
		target.Host = cfg.UnixSocketDir
	}
	if entry.Password != "" {
		target.Credential = auth.Password(g.user, entry.Password)
	}
	g.mu.Lock()
	old := g.target
	g.settings, g.target = resolved, target
	g.mu.Unlock()
	if old.User != "" && (old.Host != target.Host || old.Port != target.Port || old.Database != target.Database) {
		g.reconnect("database configuration changed")
	}
	g.pool.SetLimits(pool.Limits{
		Size:           resolved.Size,
		MinSize:        resolved.MinSize,
		ReserveSize:    resolved.ReserveSize,
		ReserveTimeout: resolved.ReserveTimeout,
		WaitTimeout:    resolved.QueryWaitTimeout,
		Lifetime:       resolved.ServerLifetime,
		IdleTimeout:    cfg.ServerIdleTimeout,
		ConnectTimeout: cfg.ServerConnectTimeout,
		Database:       pool.Quota{Name: g.database.name, Max: resolved.MaxDBConnections},
		User:           pool.Quota{Name: g.user, Max: resolved.MaxUserConnections},
	})
	g.keepWarm()
}

// addClients counts clients in or out. The caller holds Proxy.mu.
func (g *group) addClients(n int) {
	g.database.clients += n
	g.database.usedAt = pool.Now()
	if g.clients += n; g.clients == 0 || g.clients == n {
		g.keepWarm()
	}
}

// keepWarm follows PgBouncer, where min_pool_size needs a client or a forced user.
func (g *group) keepWarm() { g.pool.KeepWarm(g.clients > 0 || g.database.entry.User != "") }

func (g *group) reconnect(reason string) {
	g.mu.Lock()
	g.greetings = nil
	g.mu.Unlock()
	g.pool.Reconnect(reason)
}

// learnCredential keeps what a client's login has revealed, since a stored SCRAM verifier alone opens no server.
func (g *group) learnCredential(user string, credential auth.Credential) {
	if user == g.user {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.proven = credential.Or(g.proven)
	}
}

func (g *group) currentTarget() backend.Target {
	g.mu.Lock()
	defer g.mu.Unlock()
	target := g.target
	target.Credential = target.Credential.Or(g.proven)
	return target
}

// Dial opens a backend for the pool.
func (g *group) Dial(ctx context.Context) (pool.Conn, error) {
	login, err := backend.Dial(ctx, g.currentTarget())
	g.noteDial(err)
	if err != nil {
		return nil, err
	}
	s := &server{
		group: g, id: g.proxy.lastID.Add(1), login: login, conn: netio.New(login.Net),
		since: time.Now(), state: session.NewBackend(login.Parameters),
	}
	s.state.PID = login.PID
	if g.proxy.config().LogConnections {
		g.proxy.log.Info("server connected", s.fields()...)
	}
	return s, nil
}

// Temporary reports whether a failed dial is worth repeating.
func (g *group) Temporary(err error) bool { return backend.Temporary(err) }

func (g *group) noteDial(err error) {
	fault := ""
	if err != nil {
		fault = err.Error()
	}
	g.mu.Lock()
	news := fault != g.lastFault
	g.lastFault = fault
	g.mu.Unlock()
	if news && err != nil {
		g.proxy.log.Warn("server login failed", append(g.fields(), zap.String("reason", fault))...)
	}
}

func (g *group) addServer(s *server) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.servers[s] = struct{}{}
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

func (g *group) fields() []zap.Field {
	return []zap.Field{zap.String("database", g.database.name), zap.String("user", g.user)}
}
