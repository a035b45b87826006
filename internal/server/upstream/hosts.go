package upstream

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/server/topology"
	"pooler/internal/server/wal"
)

// shareWindow is the least time that a host's share of reads covers. It covers twice as much at most.
const shareWindow = 10 * time.Second

// Hosts is the servers behind one entry of the configuration, and the reads that have gone to each.
type Hosts struct {
	Cluster   *topology.Cluster
	Positions wal.Tracker

	routing      atomic.Bool
	primaryReads [stats.Reasons]atomic.Uint64

	// mu guards the rest.
	mu           sync.Mutex
	standbyReads map[topology.Endpoint]*atomic.Uint64
	// present and previous are the counts when the present window and the one before began. The zero key is the primary's.
	present, previous map[topology.Endpoint]uint64
	windowBegan       pool.Instant
}

// CountOnPrimary counts a read that has stayed there.
func (h *Hosts) CountOnPrimary(why stats.Reason) { h.primaryReads[why].Add(1) }

// StandbyReads returns the counter of a standby's reads.
func (h *Hosts) StandbyReads(at topology.Endpoint) *atomic.Uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.standbyReads[at] == nil {
		h.standbyReads[at] = new(atomic.Uint64)
	}
	return h.standbyReads[at]
}

func (h *Hosts) countsLocked() map[topology.Endpoint]uint64 {
	counts := map[topology.Endpoint]uint64{}
	for at, reads := range h.standbyReads {
		counts[at] = reads.Load()
	}
	for i := range h.primaryReads {
		counts[topology.Endpoint{}] += h.primaryReads[i].Load()
	}
	return counts
}

func (h *Hosts) advanceWindow(now pool.Instant) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if now-h.windowBegan >= shareWindow {
		maps.DeleteFunc(h.standbyReads, func(at topology.Endpoint, _ *atomic.Uint64) bool { return !h.Cluster.HasEndpoint(at) })
		h.previous, h.present, h.windowBegan = h.present, h.countsLocked(), now
	}
}

func (h *Hosts) rows(database string) (rows []stats.Host) {
	h.mu.Lock()
	defer h.mu.Unlock()
	counts := h.countsLocked()
	recent := func(at topology.Endpoint) float64 { return float64(counts[at] - min(h.previous[at], counts[at])) }
	var all float64
	for at := range counts {
		all += recent(at)
	}
	for _, host := range h.Cluster.Hosts() {
		row, status := host.Host, h.Positions.Status(host.Endpoint)
		row.Database, row.Routing, row.Reads = database, h.routing.Load(), counts[host.Endpoint]
		row.Lag, row.HasLag, row.Problem = status.Lag, status.HasLag, status.Problem
		row.Share = recent(host.Endpoint) / max(all, 1)
		if row.Role == stats.RolePrimary && row.Health == stats.HostUp && h.Cluster.CloseReason(host.Endpoint) == "" {
			row.Share += recent(topology.Endpoint{}) / max(all, 1)
		}
		rows = append(rows, row)
	}
	return rows
}

// allHosts returns each entry's, and the entries' names in order.
func (s *Servers) allHosts() (names []string, hosts map[string]*Hosts) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.hosts)), maps.Clone(s.hosts)
}

// HostRows returns a row for each address of each database.
func (s *Servers) HostRows() (rows []stats.Host) {
	names, hosts := s.allHosts()
	for _, name := range names {
		rows = append(rows, hosts[name].rows(name)...)
	}
	return rows
}

// PrimaryReads returns a row for each reason, in each database that routes reads.
func (s *Servers) PrimaryReads() (rows []stats.PrimaryReads) {
	names, hosts := s.allHosts()
	for _, name := range names {
		for why := stats.ReasonOther; why < stats.Reasons && hosts[name].routing.Load(); why++ {
			rows = append(rows, stats.PrimaryReads{Database: name, Reason: why, Reads: hosts[name].primaryReads[why].Load()})
		}
	}
	return rows
}

// SampleReads keeps the hosts' shares recent. It is called once a second.
func (s *Servers) SampleReads(now pool.Instant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.routing {
		h.advanceWindow(now)
	}
}
