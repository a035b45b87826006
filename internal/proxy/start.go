package proxy

import (
	"context"
	"errors"
	"net"
	"runtime"
	"sync"
	"time"

	"go.uber.org/zap"

	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/netio"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/process/takeover"
	"pooler/internal/server/budget"
	"pooler/internal/server/topology"
	"pooler/internal/session"
)

// Prepared is a configuration with every file that it names read, so that the process may give up its rights to them.
type Prepared struct {
	generation *generation
	keyring    *auth.Keyring
	pacer      *netio.Pacer
}

// Prepare reports what would stop a start, short of opening any socket.
func Prepare(cfg *config.Config) (*Prepared, error) {
	pacer, err := netio.NewPacer(runtime.GOMAXPROCS(0))
	if err != nil {
		return nil, err
	}
	first := &Prepared{keyring: auth.NewKeyring(), pacer: pacer}
	first.generation, err = newGeneration(cfg, first.keyring, pacer.Wait)
	if err != nil {
		return nil, errors.Join(err, pacer.Close())
	}
	return first, nil
}

// Warnings describes what those files hold that is valid but probably not meant.
func (first *Prepared) Warnings() []string { return first.generation.auth.Warnings() }

// Start serves the listeners until Shutdown, and then closes them. from is nil unless it takes over from a running
// pooler. onReload sees each configuration that a reload puts in force.
func (first *Prepared) Start(listeners []net.Listener, from *takeover.Inheritance, log *zap.Logger, onReload func(*config.Config)) *Proxy {
	p := &Proxy{
		log:         log,
		onReload:    onReload,
		manager:     pool.NewManager(log),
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
		p.listeners = append(p.listeners, netio.RawListener(listener))
		log.Info("listening", zap.Stringer("addr", listener.Addr()))
	}
	p.startAccepting()
	go p.keepHouse()
	go p.sweep()
	return p
}
