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

// tick is how often demand is looked at. It asks nothing of a server.
const tick = 100 * time.Millisecond

// Tracker has the budgets of all servers. Any goroutine may call its methods.
type Tracker struct {
	log     *zap.Logger
	clients Clients
	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	running sync.WaitGroup

	// mu guards everything below, and all accounts, servers, endpoints and places.
	mu        sync.Mutex
	cfg       *config.Config
	accounts  map[*Consumer]struct{}
	endpoints map[topology.Endpoint]*endpoint
	servers   map[*server]struct{}
	places    map[*place]struct{}
	warned    map[string]bool // host lists whose pools are too large, under cfg
	changed   chan struct{}   // closed when a waiting dial should look again
}

// New starts a ledger, which runs until Close.
func New(cfg *config.Config, clients Clients, log *zap.Logger) *Tracker {
	l := &Tracker{
		log: log, clients: clients, cfg: cfg, accounts: map[*Consumer]struct{}{}, endpoints: map[topology.Endpoint]*endpoint{},
		servers: map[*server]struct{}{}, places: map[*place]struct{}{}, warned: map[string]bool{}, changed: make(chan struct{}),
	}
	l.ctx, l.stop = context.WithCancel(context.Background())
	l.running.Go(l.run)
	return l
}

// Configure puts a configuration in force.
func (l *Tracker) Configure(cfg *config.Config) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cfg = cfg
	clear(l.warned)
	if l.fixed() {
		for _, db := range cfg.Databases {
			l.checkSizes(map[string]bool{hostsOf(db): true}, int(cfg.ServerBudget), "server_budget = "+cfg.ServerBudget.String())
		}
	}
	l.publish()
}

// Close closes the monitor connections, which gives up the leases.
func (l *Tracker) Close() {
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.running.Wait()
}

func (l *Tracker) run() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-ticker.C:
		}
		l.mu.Lock()
		l.forget()
		l.publish()
		// A look visits every pool, so with hundreds of them it comes less often and its cost stays flat.
		ticker.Reset(tick * time.Duration(min(1+len(l.accounts)/100, 10)))
		l.mu.Unlock()
	}
}

func (l *Tracker) off() bool     { return l.cfg.ServerBudget == config.BudgetOff }
func (l *Tracker) fixed() bool   { return l.cfg.ServerBudget > 0 }
func (l *Tracker) inFleet() bool { return l.cfg.Fleet != "" }

// publish rebalances after a change, and wakes the dials that wait.
func (l *Tracker) publish() {
	l.balance(time.Now())
	close(l.changed)
	l.changed = make(chan struct{})
}

// forget drops what the configuration no longer leads to.
func (l *Tracker) forget() {
	used := map[*endpoint]bool{}
	for p := range l.places {
		used[p.endpoint] = true
	}
	for a := range l.accounts {
		for e := range a.contacts {
			reaches := true // After a panic the endpoint stays.
			_ = panics.Catch(l.log, func() { reaches = a.owner.Reaches(e.Endpoint) })
			if reaches {
				used[e] = true
			} else {
				delete(a.contacts, e)
			}
		}
	}
	clear(l.servers)
	for at, e := range l.endpoints {
		if used[e] {
			l.servers[e.server] = struct{}{}
		} else {
			delete(l.endpoints, at)
		}
	}
}
