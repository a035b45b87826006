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

// Pool is what the ledger needs of a *pool.Pool.
type Pool interface {
	Demand() int
	// SetBudget takes the maxima of the quotas that Consumer.Configure names.
	SetBudget([scopes]int)
}

// Owner logs in for an account.
type Owner interface {
	// DialMonitor opens a connection that the ledger itself counts.
	DialMonitor(context.Context, topology.Endpoint) (*backend.Conn, error)
	// Reaches reports whether the account's database still leads there. It must not call the ledger.
	Reaches(topology.Endpoint) bool
}

// Consumer is one user's connections to one database.
type Consumer struct {
	ledger *Tracker
	owner  Owner
	pool   Pool // nil if it has only helpers
	user   string

	entry    *config.Database
	hosts    string // accounts with the same share their quotas
	size     int
	contacts map[*endpoint]*contact
	maxima   [scopes]int // as the pool was last told
	want     int         // the peak of its demand
	wantAt   time.Time
}

// contact is what an account knows of an endpoint that it has tried.
type contact struct {
	loggedIn bool
	deniedAt time.Time // when it last found no room
}

// demandMemory keeps a share from following every lull between transactions.
const demandMemory = time.Second

// Open adds an account, which must be configured before it dials. pool may be nil.
func (l *Tracker) Open(user string, owner Owner, pool Pool) *Consumer {
	return &Consumer{
		ledger: l, owner: owner, pool: pool, user: user,
		contacts: map[*endpoint]*contact{}, maxima: [scopes]int{Unlimited, Unlimited, Unlimited},
	}
}

// Configure takes the most that the pool may hold, and returns the names of its quotas.
func (a *Consumer) Configure(entry *config.Database, size int) [scopes]string {
	a.ledger.mu.Lock()
	defer a.ledger.mu.Unlock()
	a.entry, a.hosts, a.size = entry, hostsOf(entry), size
	a.ledger.accounts[a] = struct{}{}
	return [scopes]string{a.hosts, a.hosts + "\x00" + a.user, a.hosts + "\x00" + entry.DBName}
}

// Close drops the account. Its connections count until they close.
func (a *Consumer) Close() {
	a.ledger.mu.Lock()
	defer a.ledger.mu.Unlock()
	delete(a.ledger.accounts, a)
}

// Join offers the account's login for the fleet's connection to an endpoint, before any pool has dialled there.
func (a *Consumer) Join(at topology.Endpoint) {
	a.ledger.mu.Lock()
	defer a.ledger.mu.Unlock()
	a.contactAt(a.ledger.endpointAt(at)).loggedIn = true
	a.ledger.publish()
}

func hostsOf(entry *config.Database) string { return fmt.Sprint(entry.Hosts) }

// subjects are the limits that may apply to the account.
func (a *Consumer) subjects() [scopes]subject {
	return [scopes]subject{{wholeServer, ""}, {oneRole, a.user}, {oneDatabase, a.entry.DBName}}
}

func (a *Consumer) contactAt(e *endpoint) *contact {
	if a.contacts[e] == nil {
		a.contacts[e] = &contact{}
	}
	return a.contacts[e]
}

func (a *Consumer) sampleDemand(now time.Time) {
	if a.pool == nil {
		return
	}
	n := a.want // After a panic the last sample stands.
	_ = panics.Catch(a.ledger.log, func() { n = a.pool.Demand() })
	if n >= a.want || now.Sub(a.wantAt) > demandMemory {
		a.want, a.wantAt = n, now
	}
}
