package cancelkey

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/process/instance"
	"pooler/internal/process/wait"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

// Peers are the other processes behind the same address. One of them may own the key of a request that reaches us.
type Peers struct {
	pooler   *instance.Instance
	resolver *topology.Resolver

	mu   sync.Mutex
	byID map[int]*peer
}

type peer struct {
	*config.Peer
	cluster *topology.Cluster
	// active holds one element for each request on its way, and waiting counts those that found it full.
	active  chan struct{}
	waiting atomic.Int64
}

// NewPeers returns an empty list.
func NewPeers(pooler *instance.Instance, resolver *topology.Resolver) *Peers {
	return &Peers{pooler: pooler, resolver: resolver}
}

// Configure replaces the list.
func (p *Peers) Configure(cfg *config.Config) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, old := range p.byID {
		old.cluster.Close()
	}
	p.byID = map[int]*peer{}
	for id, entry := range cfg.Peers {
		size := cmp.Or(max(entry.PoolSize, 0), cfg.DefaultPoolSize, cfg.MaxClientConn, math.MaxInt32)
		to := &peer{Peer: entry, cluster: topology.NewCluster(p.resolver, p.pooler.Log), active: make(chan struct{}, size)}
		to.cluster.Configure(&config.Database{Hosts: []config.Host{{Name: entry.Host, Port: entry.Port}}}, &cfg.Settings)
		p.byID[id] = to
	}
}

// Forward reports whether the key is a peer's, and then returns once that has served the request. A key of our own
// gets back the count of hops that it was given out with.
func (p *Peers) Forward(key Key) bool {
	switch own := p.pooler.Config().PeerID; own {
	case 0:
		return false
	case key.peerID():
		key.Secret[3] |= hopsMask
		return false
	}
	if err := p.send(key); err != nil {
		p.pooler.Log.Warn("could not forward a cancel request", zap.Error(err))
	}
	return true
}

func (p *Peers) send(key Key) error {
	p.mu.Lock()
	to := p.byID[key.peerID()]
	p.mu.Unlock()
	switch {
	case to == nil:
		return fmt.Errorf("peer %d is not configured", key.peerID())
	case key.Secret[3]&hopsMask == 0:
		return errors.New("it has been forwarded too often")
	}
	key.Secret[3]--
	ctx, stop := wait.WithTimeout(p.pooler.Context, p.pooler.Config().CancelWaitTimeout)
	defer stop()
	to.waiting.Add(1)
	select {
	case to.active <- struct{}{}:
		to.waiting.Add(-1)
		defer func() { <-to.active }()
	case <-ctx.Done():
		to.waiting.Add(-1)
		return ctx.Err()
	}
	at, err := to.cluster.Pick(ctx)
	if err != nil {
		return err
	}
	return backend.Cancel(ctx, backend.Target{Host: at.Host, Addr: at.Addr, Port: at.Port}, key.PID, key.Secret)
}

// Rows returns a row for each peer.
func (p *Peers) Rows() (rows []stats.Peer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, to := range p.byID {
		rows = append(rows, stats.Peer{
			ID: to.ID, Host: to.Host, Port: to.Port, PoolSize: cap(to.active),
			CancelsActive: len(to.active), ServersActiveCancel: len(to.active), CancelsWaiting: int(to.waiting.Load()),
		})
	}
	slices.SortFunc(rows, func(a, b stats.Peer) int { return cmp.Compare(a.ID, b.ID) })
	return rows
}
