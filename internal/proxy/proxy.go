package proxy

import (
	"context"
	"errors"
	"maps"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"pooler/internal/admin"
	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/netio"
	"pooler/internal/pool"
	"pooler/internal/session"
)

// Proxy is a running pooler.
type Proxy struct {
	log       *zap.Logger
	onReload  func(*config.Config)
	manager   *pool.Manager
	listeners []net.Listener
	plans     sync.Pool
	keyring   *auth.Keyring
	pacer     *netio.Pacer // for the expensive steps of logins
	lobby     lobby

	current  atomic.Pointer[generation] // written under mu
	lastID   atomic.Uint64
	reloadMu sync.Mutex // one reload at a time

	ctx      context.Context // ends when the pooler stops
	stop     context.CancelCauseFunc
	done     chan struct{}
	draining sync.Once
	serving  sync.WaitGroup // the consoles

	mu        sync.Mutex
	admitted  int                // counted against max_client_conn
	clients   map[uint32]*client // by the process ID in their cancel key
	consoles  map[*console]struct{}
	databases map[string]*database
	lookups   map[lookupKey]*lookups
	pause     *pause // of all databases
	stopping  *admin.ShutdownMode
}

// Start listens and serves until Shutdown. onReload sees each configuration that a reload puts in force.
func Start(cfg *config.Config, log *zap.Logger, onReload func(*config.Config)) (*Proxy, error) {
	keyring := auth.NewKeyring()
	first, err := newGeneration(cfg, keyring)
	if err != nil {
		return nil, err
	}
	pacer, err := netio.NewPacer(runtime.GOMAXPROCS(0))
	if err != nil {
		return nil, err
	}
	listeners, err := listen(cfg)
	if err != nil {
		return nil, errors.Join(err, pacer.Close())
	}
	p := &Proxy{
		log:       log,
		onReload:  onReload,
		manager:   pool.NewManager(),
		listeners: listeners,
		keyring:   keyring,
		pacer:     pacer,
		lookups:   map[lookupKey]*lookups{},
		plans:     sync.Pool{New: func() any { return new(session.Plan) }},
		done:      make(chan struct{}),
		clients:   map[uint32]*client{},
		consoles:  map[*console]struct{}{},
		databases: map[string]*database{},
	}
	p.ctx, p.stop = context.WithCancelCause(context.Background())
	p.adopt(first)
	for _, listener := range listeners {
		log.Info("listening", zap.Stringer("addr", listener.Addr()))
		go p.accept(listener)
	}
	go p.keepHouse()
	return p, nil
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

// poolsOf lists the pools of clients and of lookups, of one database or of all for "".
func (p *Proxy) poolsOf(name string) (pools []*pool.Pool) {
	for _, g := range p.groupsOf(name) {
		pools = append(pools, g.pool)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, l := range p.lookups {
		if name == "" || name == key.database {
			pools = append(pools, l.pool)
		}
	}
	return pools
}

func (p *Proxy) logPanic(value any) {
	p.log.Error("internal error; closing one connection", zap.Any("panic", value), zap.StackSkip("stack", 2))
}
