package topology

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/server/backend"
)

var errNoHosts = errors.New("the database has no hosts")

// Cluster is the hosts of one database. Any goroutine may call its methods.
type Cluster struct {
	resolver *Resolver
	log      *zap.Logger
	follower Follower
	shared   *SharedRoles

	mu         sync.Mutex
	hosts      []*host // A host that is listed twice is here twice.
	next       int     // The next dial starts at this index in hosts.
	roundRobin bool
	maxBackoff time.Duration

	want       config.SessionAttrs
	states     map[Endpoint]*endpointState // states is empty if any host will do.
	changed    chan struct{}               // changed is closed and replaced when a state changes.
	login      watcherLogin
	supervised bool
	dialing    int
	// roleChanges counts the roles that were news, and the hosts that fell silent.
	roleChanges uint64

	users   int
	usedAt  time.Time
	resting chan struct{} // resting is nil unless the watchers are to rest. It is closed when they are to go on.
}

// NewCluster returns a cluster with no hosts.
func NewCluster(resolver *Resolver, log *zap.Logger) *Cluster {
	return &Cluster{
		resolver: resolver, log: log, follower: noFollower{}, shared: new(SharedRoles),
		states: map[Endpoint]*endpointState{}, changed: make(chan struct{}),
	}
}

// Configure replaces the list. The hosts that stay keep their health and their connections.
func (c *Cluster) Configure(db *config.Database, settings *config.Settings) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.hosts
	c.hosts = nil
	for _, entry := range db.Hosts {
		name := cmp.Or(entry.Name, settings.UnixSocketDir)
		c.hosts = append(c.hosts, cmp.Or(find(old, name, entry.Port), find(c.hosts, name, entry.Port), newHost(name, entry.Port)))
	}
	if !slices.Equal(old, c.hosts) {
		c.next = 0
	}
	c.roundRobin = db.LoadBalanceHosts == config.RoundRobin
	c.maxBackoff = settings.ServerLoginRetry
	c.want = db.TargetSession
	c.assignWatchersLocked()
}

// Close empties the list, so that dials fail and every endpoint is unwanted.
func (c *Cluster) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hosts, c.next = nil, 0
	c.assignWatchersLocked()
}

func find(hosts []*host, name string, port int) *host {
	for _, h := range hosts {
		if h.Host == name && h.Port == port {
			return h
		}
	}
	return nil
}

// CloseReason says why a connection to e should be retired, or nothing. It is cheap and does not block. Asking keeps the
// host's name in use, and so refreshed.
func (c *Cluster) CloseReason(e Endpoint) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch h := find(c.hosts, e.Host, e.Port); {
	case h == nil:
		return "database configuration changed"
	case h.needsLookup() && c.resolver.dropped(e.Host, e.Addr):
		return "the host's DNS name no longer has this address"
	}
	return c.roleCloseReasonLocked(e)
}

// HasEndpoint reports whether the hosts still lead to an endpoint, whatever its role and health.
func (c *Cluster) HasEndpoint(e Endpoint) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := find(c.hosts, e.Host, e.Port)
	return h != nil && (!h.needsLookup() || !c.resolver.dropped(e.Host, e.Addr))
}

// Pick returns the next endpoint, for a caller that makes its own connection.
func (c *Cluster) Pick(ctx context.Context) (Endpoint, error) {
	list, err := c.plan()
	for _, choice := range list {
		if !choice.needsLookup() {
			return choice.Endpoint, nil
		}
		var addrs []netip.Addr
		addrs, err = c.resolver.lookup(ctx, choice.Host)
		if err == nil {
			return c.expand(choice.host, addrs)[0].Endpoint, nil
		}
	}
	return Endpoint{}, err
}

// plan lists the endpoints in the order in which one dial should try them, and notes an attempt at the first. The error
// tells of those left out for their role, and is never nil with an empty list.
func (c *Cluster) plan() ([]candidate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	list, dropped := c.filterByRoleLocked(c.candidatesLocked())
	if len(list) == 0 {
		return nil, cmp.Or(dropped, errNoHosts)
	}
	orderLocked(list)
	if c.roundRobin {
		c.next = (c.next + slices.Index(startingAt(c.hosts, c.next), list[0].host) + 1) % len(c.hosts)
	}
	return list, dropped
}

// candidatesLocked lists every endpoint once, starting with the next host's.
func (c *Cluster) candidatesLocked() (list []candidate) {
	hosts := startingAt(c.hosts, c.next)
	for i, h := range hosts {
		if slices.Contains(hosts[:i], h) {
			continue
		}
		var addrs []netip.Addr
		if h.needsLookup() {
			addrs = c.resolver.cached(h.Host)
		}
		list = append(list, h.candidates(addrs)...)
	}
	return list
}

// expand is plan for one host whose name has just been looked up.
func (c *Cluster) expand(h *host, addrs []netip.Addr) []candidate {
	c.mu.Lock()
	defer c.mu.Unlock()
	list := h.candidates(addrs)
	orderLocked(list)
	return list
}

// orderLocked sorts by rank, and notes an attempt at the first. Its lock is Cluster.mu.
func orderLocked(list []candidate) {
	now := time.Now()
	slices.SortStableFunc(list, func(a, b candidate) int { return a.rank(now) - b.rank(now) })
	list[0].begin(now)
}

// recordSuccess restores an endpoint's health. Without load balancing, later dials stay with its host.
func (c *Cluster) recordSuccess(choice candidate, conn *backend.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(choice.host.backoffs, choice.Addr)
	choice.host.noteLogin(choice.Addr, conn)
	if i := slices.Index(c.hosts, choice.host); i >= 0 && !c.roundRobin {
		c.next = i
	}
}

// recordFailure counts an attempt against its endpoint.
func (c *Cluster) recordFailure(a *attempt, reason string) {
	c.mu.Lock()
	isNew := a.fail(reason, a.began, c.maxBackoff)
	a.host.noteError(a.Addr, reason)
	c.mu.Unlock()
	if isNew {
		c.log.Warn("server disconnected",
			zap.String("server", a.String()), zap.String("reason", reason), zap.Duration("age", time.Since(a.began)))
	}
}
