package budget

import (
	"context"
	"fmt"
	"time"

	"pooler/internal/config"
	"pooler/internal/process/panics"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

// Pool is what the tracker needs of a *pool.Pool.
type Pool interface {
	Demand() int
	// SetBudget takes the maxima of the quotas that Consumer.Configure names.
	SetBudget([scopes]int)
}

// Owner logs in for a consumer.
type Owner interface {
	// DialMonitor opens a connection that the tracker itself counts.
	DialMonitor(context.Context, topology.Endpoint) (*backend.Conn, error)
	// HasEndpoint reports whether the consumer's database still leads there. It must not call the tracker.
	HasEndpoint(topology.Endpoint) bool
}

// Consumer is one user's connections to one database.
type Consumer struct {
	tracker *Tracker
	owner   Owner
	pool    Pool // pool is nil if the consumer has only helpers.
	user    string

	entry   *config.Database
	hosts   string // Consumers with the same host list share their quotas.
	size    int
	history map[*endpoint]*endpointHistory
	maxima  [scopes]int // The pool was last given these maxima.
	want    int         // want is the recent peak of the pool's demand.
	wantAt  time.Time
}

// endpointHistory is what a consumer knows of an endpoint that it has tried.
type endpointHistory struct {
	loggedIn bool
	deniedAt time.Time // A dial last found no room at this time.
}

// demandMemory keeps a share from following every pause between transactions.
const demandMemory = time.Second

// Open adds a consumer, which must be configured before it dials. pool may be nil.
func (t *Tracker) Open(user string, owner Owner, pool Pool) *Consumer {
	return &Consumer{
		tracker: t, owner: owner, pool: pool, user: user,
		history: map[*endpoint]*endpointHistory{}, maxima: [scopes]int{Unlimited, Unlimited, Unlimited},
	}
}

// Configure takes the most that the pool may hold, and returns the names of its quotas.
func (c *Consumer) Configure(entry *config.Database, size int) [scopes]string {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	c.entry, c.hosts, c.size = entry, hostsOf(entry), size
	c.tracker.consumers[c] = struct{}{}
	return [scopes]string{c.hosts, c.hosts + "\x00" + c.user, c.hosts + "\x00" + entry.DBName}
}

// Close drops the consumer. Its connections count until they close.
func (c *Consumer) Close() {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	delete(c.tracker.consumers, c)
}

// Join offers the consumer's login for the fleet's connection to an endpoint, before any pool has dialled there.
func (c *Consumer) Join(at topology.Endpoint) {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	c.historyAtLocked(c.tracker.endpointAtLocked(at)).loggedIn = true
	c.tracker.balanceAndWakeLocked()
}

func hostsOf(entry *config.Database) string { return fmt.Sprint(entry.Hosts) }

// subjectsLocked are the limits that may apply to the consumer.
func (c *Consumer) subjectsLocked() [scopes]subject {
	return [scopes]subject{{wholeServer, ""}, {oneRole, c.user}, {oneDatabase, c.entry.DBName}}
}

func (c *Consumer) historyAtLocked(e *endpoint) *endpointHistory {
	if c.history[e] == nil {
		c.history[e] = &endpointHistory{}
	}
	return c.history[e]
}

func (c *Consumer) sampleDemandLocked(now time.Time) {
	if c.pool == nil {
		return
	}
	n := c.want // After a panic the last sample stands.
	_ = panics.Catch(c.tracker.log, func() { n = c.pool.Demand() })
	if n >= c.want || now.Sub(c.wantAt) > demandMemory {
		c.want, c.wantAt = n, now
	}
}
