package proxy

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"pooler/internal/admin"
	"pooler/internal/auth"
	"pooler/internal/budget"
	"pooler/internal/config"
	"pooler/internal/netio"
	"pooler/internal/pool"
	"pooler/internal/session"
	"pooler/internal/stats"
	"pooler/internal/takeover"
	"pooler/internal/topology"
)

// Proxy is a running pooler.
type Proxy struct {
	log       *zap.Logger
	onReload  func(*config.Config)
	manager   *pool.Manager
	ledger    *budget.Ledger
	listeners []net.Listener
	plans     sync.Pool
	keyring   *auth.Keyring
	pacer     *netio.Pacer // for the expensive steps of logins
	resolver  *topology.Resolver
	lobby     lobby
	meters    meters
	failures  failures

	consoleCounters stats.Counters
	handover        atomic.Pointer[handover]   // while a successor takes the clients; written under mu
	succession      atomic.Pointer[succession] // while a predecessor has some; written under mu
	drainingSince   atomic.Int64               // a pool.Instant, or 0
	arrivals        atomic.Int64               // whose goroutines still run
	litter          atomic.Int64               // goroutines that have ended since the last sweep
	accepting       sync.WaitGroup
	suspension      atomic.Pointer[pause]

	current  atomic.Pointer[generation] // written under mu
	lastID   atomic.Uint64
	reloadMu sync.Mutex // one reload at a time

	ctx     context.Context // ends when the pooler stops
	stop    context.CancelCauseFunc
	closing chan struct{}
	done    chan struct{}
	serving sync.WaitGroup // the guests

	mu          sync.Mutex
	admitted    int                // counted against max_client_conn
	clients     map[uint64]*client // by their cancel key's index, as are guests
	guests      map[uint64]*guest
	userClients map[string]int
	clusters    map[string]*topology.Cluster // by the name of their entry, which may be "*"
	peers       map[int]*peer
	window      stats.Window // of consoleCounters
	databases   map[string]*database
	lookups     map[lookupKey]*lookups
	envoys      []*account // they join the fleet before any pool does
	pause       *pause     // of all databases
	stopping    *admin.ShutdownMode
}

// Start serves the listeners until Shutdown, and then closes them. from is nil unless it takes over from a running
// pooler. onReload sees each configuration that a reload puts in force.
func (first *Prepared) Start(listeners []net.Listener, from *takeover.Inheritance, log *zap.Logger, onReload func(*config.Config)) *Proxy {
	p := &Proxy{
		log:         log,
		onReload:    onReload,
		manager:     pool.NewManager(),
		keyring:     first.keyring,
		pacer:       first.pacer,
		lookups:     map[lookupKey]*lookups{},
		plans:       sync.Pool{New: func() any { return new(session.Plan) }},
		closing:     make(chan struct{}),
		done:        make(chan struct{}),
		resolver:    topology.NewResolver(log),
		clients:     map[uint64]*client{},
		guests:      map[uint64]*guest{},
		userClients: map[string]int{},
		clusters:    map[string]*topology.Cluster{},
		window:      stats.NewWindow(time.Now()),
		databases:   map[string]*database{},
	}
	p.ctx, p.stop = context.WithCancelCause(context.Background())
	p.ledger = budget.New(first.generation.Config, p, log)
	if from == nil {
		p.adopt(first.generation)
	} else {
		succession := p.inherit(from)
		p.adopt(first.generation)
		succession.begin(from.Offer)
	}
	for _, listener := range listeners {
		p.listeners = append(p.listeners, netio.Tuned(listener))
		log.Info("listening", zap.Stringer("addr", listener.Addr()))
	}
	p.startAccepting()
	go p.keepHouse()
	go p.sweep()
	return p
}

// Done closes when the pooler has shut down.
func (p *Proxy) Done() <-chan struct{} { return p.done }

func (p *Proxy) config() *generation { return p.current.Load() }

// allClients returns a list, because a client's lock cannot be taken under p.mu.
func (p *Proxy) allClients() []*client {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.AppendSeq(make([]*client, 0, len(p.clients)), maps.Values(p.clients))
}

// groupsOf lists the pools of one database, or of all for "".
func (p *Proxy) groupsOf(name string) []*group {
	p.mu.Lock()
	defer p.mu.Unlock()
	var groups []*group
	for _, db := range p.databases {
		if name == "" || name == db.name {
			groups = slices.AppendSeq(groups, maps.Values(db.groups))
		}
	}
	return groups
}

func (p *Proxy) allGuests() []*guest {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.guests))
}

// groups yields the clients' pools, with their databases. The caller holds p.mu.
func (p *Proxy) groups(yield func(*database, *group) bool) {
	for _, db := range p.databases {
		for _, g := range db.groups {
			if !yield(db, g) {
				return
			}
		}
	}
}

// pools yields every kind of pool, with the name of its database. The caller holds p.mu.
func (p *Proxy) pools(yield func(string, *pool.Pool) bool) {
	for _, db := range p.databases {
		for _, g := range db.groups {
			if !yield(db.name, g.pool) || g.seats != nil && !yield(db.name, g.seats) {
				return
			}
		}
	}
	for key, l := range p.lookups {
		if !yield(key.database, l.pool) {
			return
		}
	}
}

// poolsOf lists the pools of one database, or of all for "".
func (p *Proxy) poolsOf(name string) (pools []*pool.Pool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for database, found := range p.pools {
		if name == "" || name == database {
			pools = append(pools, found)
		}
	}
	return pools
}

// newPool needs p.mu.
func (p *Proxy) newPool(database string, dialer pool.Dialer) *pool.Pool {
	made := p.manager.NewPool(pool.Limits{}, dialer)
	if p.paused(database) {
		made.Pause()
	}
	if p.stopping != nil && *p.stopping == admin.ShutdownWaitForServers {
		made.Close()
	}
	return made
}

func (p *Proxy) logPanic(value any) {
	p.log.Error("internal error; closing one connection", zap.Any("panic", value), zap.StackSkip("stack", 2))
}
