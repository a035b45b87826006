package proxy

import (
	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/server/topology"
)

// configureClusters needs p.mu, as clusterOf does.
func (p *Proxy) configureClusters(cfg *generation) {
	p.resolver.Configure(&cfg.Settings)
	for name, cluster := range p.clusters {
		if cfg.Databases[name] == nil {
			cluster.Close()
			delete(p.clusters, name)
		}
	}
	for name, entry := range cfg.Databases {
		if p.clusters[name] == nil {
			p.clusters[name] = topology.NewCluster(p.resolver, p.log.With(zap.String("database", name)))
		}
		p.clusters[name].Configure(entry, &cfg.Settings)
	}
}

func (p *Proxy) clusterOf(entry *config.Database) *topology.Cluster {
	if entry.Auto {
		return p.clusters["*"]
	}
	return p.clusters[entry.Name]
}

// retireUnwanted lets go of the connections to hosts that a database no longer leads to.
func (p *Proxy) retireUnwanted() {
	for _, g := range p.groupsOf("") {
		for _, s := range g.allServers() {
			s.checkWanted()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, db := range p.databases {
		if conn, _ := db.hub.Connection(); conn != nil {
			for _, g := range db.groups { // listeners need the hosts watched even when no backend is left
				p.clusterOf(db.entry).Watch(&g.account, g.clients > 0)
			}
			if reason := p.clusterOf(db.entry).CloseReason(db.listensAt); reason != "" {
				db.dropListeners(reason)
			}
		}
	}
}

func (s *server) checkWanted() {
	reason := s.group.unwanted(s.endpoint)
	if reason == "" {
		return
	}
	s.slot.MarkCloseNeeded(reason)
	if reason == topology.Superseded {
		s.cut(hostSuperseded())
	}
	// Such a host may never confirm the close, and the pool needs the place for another.
	if s.reason.Load() != nil && (reason == topology.Superseded || reason == topology.Silent) {
		s.conn.Interrupt()
	}
}

// cut ends the backend even in the middle of a transaction.
func (s *server) cut(err *proto.Error) {
	p := s.group.proxy
	t := p.newTurn()
	defer p.endTurn(&t)
	s.fail(err, &t)
	s.Retire(err.Message)
}
