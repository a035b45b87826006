package registry

import (
	"errors"
	"sync/atomic"
	"time"

	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/proto"
	"pooler/internal/server/budget"
	"pooler/internal/server/catalog"
	"pooler/internal/server/upstream"
	"pooler/internal/session"
)

// Pool is the backends of one server user in one database, and what their clients share.
type Pool struct {
	*upstream.Dialer
	// Backends lends the backends.
	Backends  *pool.Pool
	Greetings Greetings
	Counters  stats.Counters
	Meter     Meter
	// Cancels counts the cancel requests on their way to the server, and Connected the backends that have logged in.
	Cancels, Connected atomic.Int64

	registry *Registry
	database *database
	shared   *session.Shared
	login    *catalog.Login
	settings atomic.Pointer[config.Pool]
	closed   atomic.Bool
	// checkedRoles is the count of the hosts' role changes that the backends have been checked against for a login.
	checkedRoles atomic.Uint64
	// refused is the credential that the server last refused, or nil.
	refused atomic.Pointer[auth.Credential]
	// standby is nil in the primary's pool, and standbys is used only there.
	standby  *standby
	standbys standbyPools

	// Registry.mu guards the rest.
	clients int
	// checksChanged is set by a reload that changes how clients' state is found, until the clients have heard of it.
	checksChanged bool
	// usedAt is when the pool last had a client or a backend.
	usedAt pool.Instant
	// replication has a place for each replication connection. It is nil until one comes.
	replication *pool.Pool
}

func (r *Registry) addPoolLocked(db *database, user string) *Pool {
	p := &Pool{registry: r, database: db, shared: session.NewShared(), usedAt: pool.Now()}
	p.Backends = r.manager.NewPool(pool.Limits{}, backendDialer{p})
	p.Backends.OnDemand(func() { r.sampled.add(p) })
	p.Meter.samples = r.samples.Load()
	p.Dialer = r.servers.NewDialer(db.name, user, p.Backends)
	p.login = catalog.NewLogin(user, r.pooler.Log.With(p.Fields()...), func() { p.replaceBackends(session.RoleChanged) })
	r.followStateLocked(db.name, p.Backends)
	p.applyCapLocked()
	p.configureLocked()
	db.pools[user] = p
	return p
}

func (p *Pool) configureLocked() {
	cfg, entry := p.registry.pooler.Config(), p.database.entry
	resolved := cfg.Pool(entry, p.User)
	old := p.settings.Swap(&resolved)
	isNew := old == nil
	if !isNew && (old.TrackSessionState != resolved.TrackSessionState || old.SessionStateCheck != resolved.SessionStateCheck) {
		p.checksChanged = true
	}
	// The primary's backends must have been asked what standbys are compared with.
	routes := entry.Reads.Routing != config.RoutingOff
	if p.checksChanged || !isNew && routes && p.Home().DefaultIsolation() == "" {
		p.reconnect(checksChanged)
	}
	if !routes {
		p.standbys.isolation.Store(nil)
	}
	p.dropStandbysLocked(!routes)
	for _, s := range p.Standbys() {
		s.configureLocked()
	}
	limits, changed := p.Configure(cfg, entry, budget.PoolSize(cfg.Config, entry, p.User))
	if changed || isNew {
		p.Greetings.forget(entry.ConnectQuery != "")
	}
	if changed {
		p.Backends.Reconnect(upstream.Reconfigured)
	}
	limits.Size = resolved.Size
	limits.MinSize = resolved.MinSize
	limits.MaxPinned = resolved.MaxPinned
	limits.ReserveSize = resolved.ReserveSize
	limits.ReserveTimeout = resolved.ReserveTimeout
	limits.IdleTimeout = cfg.ServerIdleTimeout
	limits.ConnectTimeout = cfg.ServerConnectTimeout
	limits.MaxBackoff = cfg.ServerLoginRetry
	limits.RoundRobin = cfg.ServerRoundRobin
	limits.HasFallback = p.IsStandby()
	if p.replication != nil && resolved.Size > 0 {
		limits.Twin = pool.Quota{Name: p.Database + "\x00" + p.User, Max: resolved.Size + resolved.ReserveSize}
	}
	shared := limits
	shared.Queue = queuePolicy(cfg.Config, resolved)
	p.Backends.SetLimits(shared)
	p.Backends.RetryPassword()
	p.keepWarmLocked()
	if p.replication == nil {
		return
	}
	if changed {
		p.replication.Reconnect(upstream.Reconfigured)
	}
	// An unused place is given up at once, and max_connections does not count replication.
	limits.IdleTimeout, limits.Budget = 100*time.Millisecond, [3]string{}
	p.replication.SetLimits(limits)
}

func (p *Pool) applyCapLocked() {
	limit := pool.Uncapped
	if capOf := p.registry.capOf; capOf != nil {
		limit = capOf(p.Database, p.User)
	}
	for _, each := range p.withStandbys() {
		each.SetCap(limit)
	}
}

// reconnect closes each backend once it is free, those on standbys too.
func (p *Pool) reconnect(reason string) {
	for _, each := range p.withStandbys() {
		each.Reconnect(reason)
	}
}

// Snapshot adds up the pools of the primary and of its standbys.
func (p *Pool) Snapshot() (sum pool.Snapshot) {
	for _, each := range p.withStandbys() {
		s := each.Snapshot()
		sum = pool.Snapshot{
			Waiting: sum.Waiting + s.Waiting, Idle: sum.Idle + s.Idle, Active: sum.Active + s.Active, Dialing: sum.Dialing + s.Dialing,
			Closing: sum.Closing + s.Closing, OldestWait: max(sum.OldestWait, s.OldestWait),
		}
	}
	return sum
}

// keepWarmLocked follows PgBouncer, where min_pool_size needs a client or a forced user.
func (p *Pool) keepWarmLocked() {
	_, exclusive := p.registry.exclusiveUntil[p.database.entry.DBName]
	warm := p.clients > 0 || p.database.entry.User != "" && !exclusive && !p.IsStandby()
	p.SetInUse(p.clients > 0 || warm && p.Settings().MinSize > 0)
	p.Backends.KeepWarm(warm)
	p.Backends.NeedPassword(p.clients > 0 && p.HasPassword())
}

func (p *Pool) addClientsLocked(n int) {
	p.clients += n
	p.database.clients += n
	p.usedAt = pool.Now()
	p.database.usedAt = p.usedAt
	if p.clients == 0 || p.clients == n {
		p.keepWarmLocked()
	}
}

// close is for a pool that has been dropped.
func (p *Pool) close() {
	p.closed.Store(true)
	for _, s := range p.Standbys() {
		s.close()
	}
	p.Dialer.Close()
	p.Backends.Close()
	if p.replication != nil {
		p.replication.Close()
	}
}

// Settings returns the pool's part of the configuration in force.
func (p *Pool) Settings() *config.Pool { return p.settings.Load() }

// Clients counts the pool's clients.
func (p *Pool) Clients() int {
	p.registry.mu.Lock()
	defer p.registry.mu.Unlock()
	return p.clients
}

// WaitError words, for the client, the reason why a pool has refused a waiter.
func WaitError(err error) *proto.Error {
	if timeout, ok := errors.AsType[*pool.WaitTimeout](err); ok {
		reply := proto.TimedOut("query_wait_timeout", proto.QueryCanceled, "query_wait_timeout")
		if timeout.AtMax {
			return reply.WithHint("Application %q holds all %d of its max_server_connections.", timeout.Application, timeout.Rule.Max)
		}
		if timeout.LastDialError == nil {
			return reply.WithHint("No server connection came free. Shorten transactions, or raise pool_size or query_wait_timeout.")
		}
		if errors.As(timeout.LastDialError, new(pool.PasswordError)) {
			reply.Detail = "No server connection came free, and no other can be opened: " + timeout.LastDialError.Error()
			return reply.WithHint("If the role's password has changed, give the pooler the new one.")
		}
		reply.Detail = "The server cannot be reached: " + timeout.LastDialError.Error()
		return reply
	}
	if down, ok := errors.AsType[*pool.DownTimeout](err); ok {
		// The first words are PgBouncer's, by which applications know that they may try again.
		message := "server login has been failing, cached error: " + down.LastDialError.Error() + " (server_down_timeout)"
		return proto.TimedOut("server_down_timeout", proto.ConnectionFailure, message).
			WithHint("The server has been unreachable for %v. The request has not run.", down.Down.Round(time.Millisecond))
	}
	if fromServer, ok := errors.AsType[*proto.Error](err); ok {
		return fromServer.AsFatal()
	}
	if errors.Is(err, pool.ErrClosed) {
		return instance.ShuttingDown()
	}
	return proto.Fatalf(proto.ConnectionFailure, "cannot connect to the server: %v", err)
}
