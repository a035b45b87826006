package registry

import (
	"cmp"
	"math"

	"pooler/internal/config"
	"pooler/internal/process/descriptors"
)

// Demand returns how many server connections the pools can come to have, if no more clients join them.
func (r *Registry) Demand() (demand descriptors.Demand) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The databases of "*" share their hosts, and so the connections that watch those.
	hosts := map[config.Host]bool{}
	for _, db := range r.databases {
		clients, backends, limit := 0, 0, math.MaxInt
		for _, p := range db.pools {
			clients += p.clients
			backends += p.mostBackendsLocked()
			demand.Servers += len(p.standbysByEndpoint()) * p.mostBackendsLocked()
			limit = cmp.Or(p.Settings().MaxDBConnections, math.MaxInt)
		}
		demand.Clients += clients
		demand.Servers += min(backends, limit)
		if clients == 0 {
			continue
		}
		demand.Servers++ // This is the shared connection for LISTEN.
		for _, host := range db.entry.Hosts {
			hosts[host] = true
		}
	}
	const watcherAndMonitor = 2
	demand.Servers += watcherAndMonitor * len(hosts)
	for _, a := range r.authPools {
		demand.Servers += a.Pool.Snapshot().Open()
	}
	return demand
}

// mostBackendsLocked counts on a client using one backend at a time.
func (p *Pool) mostBackendsLocked() int {
	settings := p.Settings()
	most := p.clients
	if settings.Size > 0 {
		most = min(most, settings.Size+settings.ReserveSize)
	}
	if p.clients > 0 {
		most = max(most, settings.MinSize)
	}
	return max(most, p.Backends.Snapshot().Open())
}
