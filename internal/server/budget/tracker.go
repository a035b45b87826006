package budget

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/process/panics"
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

	// mu guards everything below, and the consumers.
	mu        sync.Mutex
	cfg       *config.Config
	consumers map[*Consumer]struct{}
	endpoints map[topology.Endpoint]*endpoint
	servers   map[*server]struct{}
	places    map[*place]struct{}
	warned    map[string]bool // These host lists' pools have been logged as too large under cfg.
	changed   chan struct{}   // changed is closed when a waiting dial should look again.
}

// New starts a tracker, which runs until Close.
func New(cfg *config.Config, clients Clients, log *zap.Logger) *Tracker {
	t := &Tracker{
		log: log, clients: clients, cfg: cfg, consumers: map[*Consumer]struct{}{}, endpoints: map[topology.Endpoint]*endpoint{},
		servers: map[*server]struct{}{}, places: map[*place]struct{}{}, warned: map[string]bool{}, changed: make(chan struct{}),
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
	if t.fixedLocked() {
		for _, db := range cfg.Databases {
			t.checkSizesLocked(map[string]bool{hostsOf(db): true}, int(cfg.ServerBudget), "server_budget = "+cfg.ServerBudget.String())
		}
	}
	t.balanceAndWakeLocked()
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
		case <-ticker.C:
		}
		t.mu.Lock()
		t.pruneLocked()
		t.balanceAndWakeLocked()
		// A balance asks every pool, so with hundreds of them it comes less often and its cost stays flat.
		ticker.Reset(balanceInterval * time.Duration(min(1+len(t.consumers)/100, 10)))
		t.mu.Unlock()
	}
}

func (t *Tracker) offLocked() bool     { return t.cfg.ServerBudget == config.BudgetOff }
func (t *Tracker) fixedLocked() bool   { return t.cfg.ServerBudget > 0 }
func (t *Tracker) inFleetLocked() bool { return t.cfg.Fleet != "" }

// balanceAndWakeLocked rebalances after a change, and wakes the dials that wait.
func (t *Tracker) balanceAndWakeLocked() {
	t.balanceLocked(time.Now())
	close(t.changed)
	t.changed = make(chan struct{})
}

// pruneLocked drops what the configuration no longer leads to.
func (t *Tracker) pruneLocked() {
	used := map[*endpoint]bool{}
	for p := range t.places {
		used[p.endpoint] = true
	}
	for c := range t.consumers {
		for e := range c.history {
			reaches := true // After a panic the endpoint stays.
			_ = panics.Catch(t.log, func() { reaches = c.owner.HasEndpoint(e.Endpoint) })
			if reaches {
				used[e] = true
			} else {
				delete(c.history, e)
			}
		}
	}
	clear(t.servers)
	for at, e := range t.endpoints {
		if used[e] {
			t.servers[e.server] = struct{}{}
		} else {
			delete(t.endpoints, at)
		}
	}
}
