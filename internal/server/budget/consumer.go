package budget

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"pooler/internal/config"
	"pooler/internal/pool"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

// Pool is what the tracker needs of a *pool.Pool.
type Pool interface {
	Demand() int
	// OnDemand takes what to call once there is demand again.
	OnDemand(func())
	// SetBudget takes the maxima of the quotas that Consumer.Configure names.
	SetBudget([scopes]int)
	RetireIdle(before pool.Instant, reason string)
}

// Owner logs in for a consumer.
type Owner interface {
	// DialMonitor opens a connection that the tracker itself counts.
	DialMonitor(context.Context, topology.Endpoint) (*backend.Conn, error)
	// HasEndpoint reports whether the consumer's database still leads there. It must not call the tracker.
	HasEndpoint(topology.Endpoint) bool
	// UsedAt is when that database last had a client, a min_pool_size or a dial. It must not call the tracker either.
	UsedAt() time.Time
}

// Consumer is one user's connections to one database.
type Consumer struct {
	tracker *Tracker
	owner   Owner
	pool    Pool // pool is nil if the consumer has only helpers.
	user    string
	awake   atomic.Bool // The consumer is active, or has asked to be.

	entry   *config.Database
	hosts   string // Consumers with the same host list and target_session_attrs share their quotas.
	size    int
	history map[*endpoint]*endpointHistory
	maxima  [scopes]int // The pool was last given these maxima.
	want    int         // want is the recent peak of the pool's demand.
	wantAt  time.Time
}

type consumerSet map[*Consumer]struct{}

// endpointHistory is what a consumer knows of an endpoint that it has tried.
type endpointHistory struct {
	refused   sections // The server has refused these to the consumer's login.
	refusedAt time.Time
}

// refusedSections forgets after a while, since privileges may have been granted.
func (h *endpointHistory) refusedSections(now time.Time) sections {
	if now.Sub(h.refusedAt) >= measureRetryInterval {
		return 0
	}
	return h.refused
}

// Open adds a consumer, which must be configured before it dials. pool may be nil.
func (t *Tracker) Open(user string, owner Owner, pool Pool) *Consumer {
	c := &Consumer{
		tracker: t, owner: owner, pool: pool, user: user,
		history: map[*endpoint]*endpointHistory{}, maxima: [scopes]int{Unlimited, Unlimited, Unlimited},
	}
	if pool != nil {
		pool.OnDemand(c.wake)
	}
	return c
}

// Configure takes the most that the pool may hold, and returns the names of its quotas.
func (c *Consumer) Configure(entry *config.Database, size int) [scopes]string {
	t := c.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	isNew, want := c.entry == nil, c.want
	c.setWantLocked(0)
	c.entry, c.hosts, c.size = entry, quotaNameOf(entry), size
	c.setWantLocked(want)
	t.consumers[c] = struct{}{}
	c.activateLocked(time.Now())
	if isNew {
		c.takeLatestShareLocked() // At a full server, the pool then makes room before its first dial.
	}
	return [scopes]string{c.hosts, c.hosts + "\x00" + c.user, c.hosts + "\x00" + entry.DBName}
}

// Close drops the consumer. Its connections count until they close.
func (c *Consumer) Close() {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	c.setWantLocked(0)
	delete(c.tracker.consumers, c)
	delete(c.tracker.active, c)
	for e := range c.history {
		c.forgetLocked(e)
	}
}

func (c *Consumer) isOpenLocked() bool {
	_, open := c.tracker.consumers[c]
	return open
}

// Join offers the consumer's login for the fleet's connection to an endpoint, before any pool has dialled there.
// The connection is made once a client or a cancel request needs it.
func (c *Consumer) Join(at topology.Endpoint) {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	c.noteLoginLocked(c.tracker.endpointAtLocked(at))
	c.tracker.balanceAndWakeLocked(c)
}

func hostsOf(entry *config.Database) string { return fmt.Sprint(entry.Hosts) }

// quotaNameOf gives each target_session_attrs of a host list its own quotas. In common ones, room on a standby would hide
// that the primary is full, and no pool would give up an idle backend there.
func quotaNameOf(entry *config.Database) string { return hostsOf(entry) + entry.TargetSession.String() }

// subjectsLocked are the limits that may apply to the consumer.
func (c *Consumer) subjectsLocked() [scopes]subject {
	return [scopes]subject{{wholeServer, ""}, {oneRole, c.user}, {oneDatabase, c.entry.DBName}}
}

func (c *Consumer) historyAtLocked(e *endpoint) *endpointHistory {
	if c.history[e] == nil {
		c.history[e] = &endpointHistory{}
	}
	if c.isOpenLocked() {
		e.consumers[c] = struct{}{}
	}
	return c.history[e]
}

// noteLoginLocked offers the consumer's login to the endpoint's monitor.
func (c *Consumer) noteLoginLocked(e *endpoint) {
	c.historyAtLocked(e)
	if c.isOpenLocked() {
		e.logins[c] = struct{}{}
		e.lastLogin = c
	}
}

func (c *Consumer) forgetLocked(e *endpoint) {
	delete(c.history, e)
	delete(e.consumers, c)
	delete(e.logins, c)
}
