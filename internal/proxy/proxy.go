package proxy

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"pooler/internal/admin"
	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/netio"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/server/budget"
	"pooler/internal/server/topology"
)

// Proxy is a running pooler.
type Proxy struct {
	log       *zap.Logger
	onReload  func(*config.Config)
	manager   *pool.Manager
	ledger    *budget.Tracker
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

	mu          sync.Mutex         // guards all below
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

// Done closes when the pooler has shut down.
func (p *Proxy) Done() <-chan struct{} { return p.done }

func (p *Proxy) config() *generation { return p.current.Load() }

// allClients returns a list, because a client's lock cannot be taken under p.mu.
func (p *Proxy) allClients() []*client {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.AppendSeq(make([]*client, 0, len(p.clients)), maps.Values(p.clients))
}

func (p *Proxy) allGuests() []*guest {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.guests))
}

// visitClients has each client do what follows from a change outside it.
func (p *Proxy) visitClients() {
	for _, c := range p.allClients() {
		c.act(func(*turn) {})
	}
}
