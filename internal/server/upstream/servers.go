// Package upstream logs in to the PostgreSQL servers: as which user, with which password, at which host, and within
// their connection budget. Every connection to a server, a client's backend or one of our own, comes from a Dialer.
//
// Any goroutine may use its types. It calls nothing above it, so its locks come last.
package upstream

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/process/instance"
	"pooler/internal/process/wait"
	"pooler/internal/server/budget"
	"pooler/internal/server/topology"
)

// Servers has the hosts of every configured database, and their budgets.
type Servers struct {
	Resolver *topology.Resolver
	Budget   *budget.Tracker
	pooler   *instance.Instance

	fallbacks fallbacks
	roles     topology.SharedRoles
	// lookupHistories has a *lookupHistory for each list of hosts on which auth_query has run.
	lookupHistories sync.Map

	mu sync.Mutex
	// hosts is keyed by the name of a database's entry, which may be "*". routing has those that route reads.
	hosts       map[string]*Hosts
	routing     []*Hosts
	fleetLogins []*Dialer
}

// New returns Servers that have no hosts yet. The fleet's cancel requests go to clients.
func New(pooler *instance.Instance, clients budget.Clients) *Servers {
	return &Servers{
		Resolver: topology.NewResolver(pooler.Log), Budget: budget.New(pooler.Config().Config, clients, pooler.Log),
		pooler: pooler, hosts: map[string]*Hosts{},
	}
}

// ConfigureHosts comes before the dialers get a new configuration.
func (s *Servers) ConfigureHosts(cfg *instance.Config) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Resolver.Configure(&cfg.Settings)
	for name, h := range s.hosts {
		if cfg.Databases[name] == nil {
			h.Cluster.Close()
			delete(s.hosts, name)
		}
	}
	s.routing = nil
	for name, entry := range cfg.Databases {
		h := s.hosts[name]
		if h == nil {
			h = &Hosts{Cluster: topology.NewCluster(s.Resolver, s.pooler.Log.With(zap.String("database", name))), standbyReads: map[topology.Endpoint]*atomic.Uint64{}}
			h.Cluster.SetFollower(&h.Positions)
			h.Cluster.ShareRoles(&s.roles)
			s.hosts[name] = h
		}
		h.routing.Store(entry.Reads.Routing != config.RoutingOff)
		if h.routing.Load() {
			s.routing = append(s.routing, h)
		}
		h.Positions.Configure(h.routing.Load(), entry.Reads.Wait)
		h.Cluster.Configure(entry, &cfg.Settings)
	}
}

// Hosts returns those of a database in the present configuration.
func (s *Servers) Hosts(entry *config.Database) *Hosts {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry.Auto {
		return s.hosts["*"]
	}
	return s.hosts[entry.Name]
}

// ConfigureBudget comes after the dialers have got a new configuration.
func (s *Servers) ConfigureBudget(cfg *instance.Config) {
	logins := s.joinFleet(cfg)
	s.mu.Lock()
	logins, s.fleetLogins = s.fleetLogins, logins
	s.mu.Unlock()
	for _, old := range logins {
		old.Close()
	}
	s.Budget.Configure(cfg.Config)
}

// joinFleet offers a login for each host list, so that a member that has had no client can pass cancel requests on. Where
// the configuration names no user who can log in, the first client's pool joins instead.
func (s *Servers) joinFleet(cfg *instance.Config) (logins []*Dialer) {
	if cfg.Fleet == "" {
		return nil
	}
	var joined [][]config.Host
	for _, name := range slices.Sorted(maps.Keys(cfg.Databases)) {
		entry := *cfg.Databases[name]
		entry.DBName = cmp.Or(entry.DBName, "postgres")
		user := fleetUser(cfg, &entry)
		if user == "" || slices.ContainsFunc(joined, func(hosts []config.Host) bool { return slices.Equal(hosts, entry.Hosts) }) {
			continue
		}
		d := s.NewDialer(name, user, nil)
		d.Configure(cfg, &entry, 0)
		logins = append(logins, d)
		joined = append(joined, entry.Hosts)
		s.pooler.Go(func() {
			ctx, stop := wait.WithTimeout(s.pooler.Context, cfg.ServerConnectTimeout)
			defer stop()
			// A failure is not logged: the pools will meet it too, if it concerns them.
			if at, err := d.hosts().Pick(ctx); err == nil {
				d.budget.Join(at)
			}
		})
	}
	return logins
}

func fleetUser(cfg *instance.Config, entry *config.Database) string {
	if user := cmp.Or(entry.User, entry.AuthUser, cfg.AuthUser); user != "" {
		return user
	}
	for _, user := range slices.Sorted(maps.Keys(cfg.Passwords)) {
		if !slices.Contains(cfg.AdminUsers, user) && !slices.Contains(cfg.StatsUsers, user) {
			return user
		}
	}
	return ""
}
