package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/process/wait"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

// peer is another process behind the same address, which may own the key of a cancel request that reaches us.
type peer struct {
	*config.Peer
	cluster *topology.Cluster
	room    chan struct{} // holds one for each request on its way
	waiting atomic.Int64
}

// configurePeers needs p.mu.
func (p *Proxy) configurePeers(cfg *generation) {
	for _, old := range p.peers {
		old.cluster.Close()
	}
	p.peers = map[int]*peer{}
	for id, entry := range cfg.Peers {
		size := cmp.Or(max(entry.PoolSize, 0), cfg.DefaultPoolSize, cfg.MaxClientConn, math.MaxInt32)
		to := &peer{Peer: entry, cluster: topology.NewCluster(p.resolver, p.log), room: make(chan struct{}, size)}
		to.cluster.Configure(&config.Database{Hosts: []config.Host{{Name: entry.Host, Port: entry.Port}}}, &cfg.Settings)
		p.peers[id] = to
	}
}

// forward returns once the peer has served the request.
func (p *Proxy) forward(key cancelKey) error {
	p.mu.Lock()
	to := p.peers[key.peerID()]
	p.mu.Unlock()
	switch {
	case to == nil:
		return fmt.Errorf("peer %d is not configured", key.peerID())
	case key.secret[3]&hopsMask == 0:
		return errors.New("it has been forwarded too often")
	}
	key.secret[3]--
	ctx, stop := wait.WithTimeout(p.ctx, p.config().CancelWaitTimeout)
	defer stop()
	to.waiting.Add(1)
	select {
	case to.room <- struct{}{}:
		to.waiting.Add(-1)
		defer func() { <-to.room }()
	case <-ctx.Done():
		to.waiting.Add(-1)
		return ctx.Err()
	}
	at, err := to.cluster.Pick(ctx)
	if err != nil {
		return err
	}
	return backend.Cancel(ctx, backend.Target{Host: at.Host, Addr: at.Addr, Port: at.Port}, key.pid, key.secret)
}

// Peers returns a row for each peer.
func (p *Proxy) Peers() (rows []stats.Peer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, to := range p.peers {
		rows = append(rows, stats.Peer{
			ID: to.ID, Host: to.Host, Port: to.Port, PoolSize: cap(to.room),
			CancelsActive: len(to.room), ServersActiveCancel: len(to.room), CancelsWaiting: int(to.waiting.Load()),
		})
	}
	slices.SortFunc(rows, func(a, b stats.Peer) int { return cmp.Compare(a.ID, b.ID) })
	return rows
}
