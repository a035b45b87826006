package proxy

import (
	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/topology"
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
			if reason := p.clusterOf(db.entry).Unwanted(db.listensAt); reason != "" {
				db.dropListeners(reason)
			}
		}
	}
}

func (s *server) checkWanted() {
	if reason := s.group.unwanted(s.endpoint); reason != "" {
		s.slot.Condemn(reason)
	}
}
