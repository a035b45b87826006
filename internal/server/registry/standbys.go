package registry

import (
	"maps"
	"slices"
	"sync/atomic"

	"pooler/internal/config"
	"pooler/internal/pool"
	"pooler/internal/server/topology"
	"pooler/internal/server/wal"
)

// A Pool of the primary has another for each standby that its clients have read from. Those have the same settings, limits
// of their own, and no clients.

// standbyPools is the part of a primary's Pool that leads to them.
type standbyPools struct {
	// pools is replaced whole, under Registry.mu.
	pools atomic.Pointer[map[topology.Endpoint]*Pool]
	// isolation is the default_transaction_isolation of the primary's backends, or nil if it has not been asked.
	isolation atomic.Pointer[string]
	// isolationChanges counts the changes of the server's default that the pool has followed.
	isolationChanges atomic.Uint64
	// turn spreads the reads among standbys whose loads are equal.
	turn atomic.Uint32
}

// standby is the part of a standby's Pool that says which one it is.
type standby struct {
	home *Pool
	// host is what the pool's new backends are checked against.
	host  atomic.Pointer[wal.Host]
	reads *atomic.Uint64
}

// Home returns the pool of the primary that this one belongs to, or else itself.
func (p *Pool) Home() *Pool {
	if p.standby != nil {
		return p.standby.home
	}
	return p
}

// IsStandby reports whether the pool's backends are on a standby.
func (p *Pool) IsStandby() bool { return p.standby != nil }

// CountRead counts a read on the pool's standby.
func (p *Pool) CountRead() { p.standby.reads.Add(1) }

// Standbys lists the pools of a primary's standbys.
func (p *Pool) Standbys() []*Pool { return slices.Collect(maps.Values(p.standbysByEndpoint())) }

func (p *Pool) standbysByEndpoint() map[topology.Endpoint]*Pool {
	if pools := p.standbys.pools.Load(); pools != nil {
		return *pools
	}
	return nil
}

// withStandbys lists the backends' pools of the primary and of each standby.
func (p *Pool) withStandbys() []*pool.Pool {
	all := []*pool.Pool{p.Backends}
	for _, s := range p.standbysByEndpoint() {
		all = append(all, s.Backends)
	}
	return all
}

// DefaultIsolation returns the primary's default_transaction_isolation, or "" if that is not known.
func (p *Pool) DefaultIsolation() string {
	if isolation := p.standbys.isolation.Load(); isolation != nil {
		return *isolation
	}
	return ""
}

// DefaultIsolation is that of the route's pool. After a change on the server, the pool's new backends are asked again.
func (route *Route) DefaultIsolation() string {
	home := route.home
	if route.Hosts == nil {
		return home.DefaultIsolation()
	}
	changes, followed := route.Hosts.Positions.IsolationChanges(), &home.standbys.isolationChanges
	if seen := followed.Load(); seen < changes && followed.CompareAndSwap(seen, changes) {
		home.standbys.isolation.Store(nil)
		home.registry.pooler.Go(func() { home.reconnect("the server's default_transaction_isolation has changed") })
	}
	return home.DefaultIsolation()
}

// Choice is a standby that can take a read.
type Choice struct {
	Pool *Pool
	Host *wal.Host
	// Load counts the pool's reads, running or waiting.
	Load int
}

// Choices appends the standbys that can take a read, the least loaded first.
func (p *Pool) Choices(hosts []*wal.Host, into []Choice) []Choice {
	turn := int(p.standbys.turn.Add(1) >> 1)
	for i := range hosts {
		host := hosts[(turn+i)%len(hosts)]
		s := p.standbyPool(host)
		if s == nil {
			continue
		}
		if load, usable := s.Backends.Load(); usable {
			into = append(into, Choice{s, host, load})
		}
	}
	slices.SortStableFunc(into, func(a, b Choice) int { return a.Load - b.Load })
	return into
}

// standbyPool finds or makes the pool of a host. It returns nil if the primary's pool no longer routes reads.
func (p *Pool) standbyPool(host *wal.Host) *Pool {
	s := p.standbysByEndpoint()[host.Endpoint]
	if s != nil && s.standby.host.Load() == host {
		return s
	}
	p.registry.mu.Lock()
	defer p.registry.mu.Unlock()
	if host.Ended() || p.closed.Load() || p.database.entry.Reads.Routing == config.RoutingOff {
		return nil
	}
	s = p.standbysByEndpoint()[host.Endpoint]
	if s == nil {
		s = p.addStandbyLocked(host)
	}
	if s.standby.host.Swap(host) != host {
		s.Backends.Reconnect(StandbyUnwatched)
	}
	return s
}

// StandbyUnwatched is why a standby's backend is closed, whose server may have restarted or been promoted.
const StandbyUnwatched = "the connection that watched the standby has ended"

func (p *Pool) addStandbyLocked(host *wal.Host) *Pool {
	r := p.registry
	s := &Pool{registry: r, database: p.database, shared: p.shared, login: p.login}
	s.standby = &standby{home: p, reads: r.servers.Hosts(p.database.entry).StandbyReads(host.Endpoint)}
	s.standby.host.Store(host)
	s.Backends = r.manager.NewPool(pool.Limits{}, standbyDialer{s})
	s.Dialer = p.NewStandbyDialer(host.Endpoint, s.Backends)
	r.followStateLocked(p.Database, s.Backends)
	s.applyCapLocked()
	s.configureLocked()
	pools := map[topology.Endpoint]*Pool{host.Endpoint: s}
	maps.Copy(pools, p.standbysByEndpoint())
	p.standbys.pools.Store(&pools)
	return s
}

// dropStandbysLocked closes the pools that are of no more use, or all of them.
func (p *Pool) dropStandbysLocked(all bool) {
	if len(p.standbysByEndpoint()) == 0 {
		return
	}
	pools := maps.Clone(p.standbysByEndpoint())
	for at, s := range pools {
		if all || s.standby.host.Load().Ended() && s.Backends.Snapshot() == (pool.Snapshot{}) {
			s.close()
			delete(pools, at)
		}
	}
	p.standbys.pools.Store(&pools)
}
