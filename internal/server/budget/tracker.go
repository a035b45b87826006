package budget

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/process/panics"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

// balanceInterval is how often demand is looked at. It asks nothing of a server.
const balanceInterval = 100 * time.Millisecond

// Tracker has the budgets of all servers. Any goroutine may call its methods.
type Tracker struct {
	log     *zap.Logger
	clients Clients
	ctx     context.Context // ctx ends at Close.
	stop    context.CancelFunc
	running sync.WaitGroup
	woken   wokenConsumers

	// mu guards everything below, and the consumers.
	mu        sync.Mutex
	cfg       *config.Config
	consumers consumerSet
	active    consumerSet
	wants     map[demandKey]int // wants adds up the active consumers' demands.
	endpoints map[topology.Endpoint]*endpoint
	servers   map[*server]struct{}
	places    map[*place]struct{}
	usages    serverUsage              // The latest balance found these.
	watchers  map[*backend.Conn]*place // These are the places of the open watchers.
	visits    int                      // visits counts the consumers and places that balances have looked at, so that tests can measure the work.
	warned    map[string]bool          // These host lists' pools have been logged as too large under cfg.
	cancels   int                      // So many cancel requests are being passed on, and keep every server in use.
	changed   chan struct{}            // changed is closed when a waiting dial should look again.
}

// New starts a tracker, which runs until Close.
func New(cfg *config.Config, clients Clients, log *zap.Logger) *Tracker {
	t := &Tracker{
		log: log, clients: clients, cfg: cfg, woken: wokenConsumers{signal: make(chan struct{}, 1)},
		consumers: consumerSet{}, active: consumerSet{}, wants: map[demandKey]int{}, endpoints: map[topology.Endpoint]*endpoint{},
		servers: map[*server]struct{}{}, places: map[*place]struct{}{}, watchers: map[*backend.Conn]*place{},
		warned: map[string]bool{}, changed: make(chan struct{}),
	}
	t.ctx, t.stop = context.WithCancel(context.Background())
	t.running.Go(t.run)
	return t
}

// Configure puts a configuration in force.
func (t *Tracker) Configure(cfg *config.Config) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cfg = cfg
	clear(t.warned)
	for s := range t.servers {
		s.sizesCheckedAt = time.Time{}
	}
	if t.fixedLocked() {
		t.checkFixedSizesLocked()
	}
	t.balanceAllAndWakeLocked()
}

// Close closes the monitor connections, which gives up the leases.
func (t *Tracker) Close() {
	t.mu.Lock()
	t.stop()
	t.mu.Unlock()
	t.running.Wait()
}

func (t *Tracker) run() {
	ticker := time.NewTicker(balanceInterval)
	defer ticker.Stop()
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-t.woken.signal:
			t.withLock(t.activateWokenLocked)
		case <-ticker.C:
			ticker.Reset(t.tick())
		}
	}
}

// tick follows the pools' demands, and returns the time until the next tick.
func (t *Tracker) tick() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.pruneLocked(now)
	t.balanceAllAndWakeLocked()
	t.leaveIdleServersLocked(now)
	t.deactivateIdleLocked(now)
	// A tick asks every active pool, so with hundreds of them it comes less often and its cost stays flat.
	return balanceInterval * time.Duration(min(1+len(t.active)/100, 10))
}

func (t *Tracker) offLocked() bool     { return t.cfg.ServerBudget == config.BudgetOff }
func (t *Tracker) fixedLocked() bool   { return t.cfg.ServerBudget > 0 }
func (t *Tracker) inFleetLocked() bool { return t.cfg.Fleet != "" }

// balanceAndWakeLocked rebalances after a change, and wakes the dials that wait.
func (t *Tracker) balanceAndWakeLocked(also ...*Consumer) {
	t.balanceLocked(time.Now(), also...)
	t.wakeDialsLocked()
}

func (t *Tracker) balanceAllAndWakeLocked() {
	t.balanceAllLocked(time.Now())
	t.wakeDialsLocked()
}

func (t *Tracker) wakeDialsLocked() {
	close(t.changed)
	t.changed = make(chan struct{})
}

// pruneLocked drops what the configuration no longer leads to.
func (t *Tracker) pruneLocked(now time.Time) {
	used := map[*endpoint]bool{}
	for p := range t.places {
		used[p.endpoint] = true
	}
	for c := range t.active {
		for e := range c.history {
			c.pruneLocked(e)
		}
	}
	clear(t.servers)
	for at, e := range t.endpoints {
		if e.reachedLocked() || used[e] {
			t.servers[e.server] = struct{}{}
			e.server.forgetOldRefusals(now)
		} else {
			delete(t.endpoints, at)
		}
	}
}

// pruneLocked reports whether the consumer still leads to an endpoint, and forgets that if not.
func (c *Consumer) pruneLocked(e *endpoint) bool {
	reaches := true // After a panic the endpoint stays.
	_ = panics.Catch(c.tracker.log, func() { reaches = c.owner.HasEndpoint(e.Endpoint) })
	if !reaches {
		c.forgetLocked(e)
	}
	return reaches
}

// reachedLocked reports whether any consumer still leads to the endpoint. The first that it asks usually does.
func (e *endpoint) reachedLocked() bool {
	for c := range e.consumers {
		if c.pruneLocked(e) {
			return true
		}
	}
	return false
}
