package metrics

import (
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"pooler/internal/observe/stats"
)

const prefix = "pooler_"

// Source gives snapshots. Only Advice may ask a server, and it waits a second at most.
type Source interface {
	Overview() stats.Overview
	Advice() []stats.Advice
	Databases() []stats.Database
	Pools() []stats.Pool
	Usage() []stats.Usage
	Pins() []stats.Pin
	Hosts() []stats.Host
	PrimaryReads() []stats.PrimaryReads
	Applications() []stats.Application
	Budgets() []stats.Budget
}

// Handler serves GET /metrics. With namesClients, labels may have names that clients have given themselves.
func Handler(source Source, namesClients bool) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		&collector{source: source, labeler: labeler{applications: applicationLabeler{namesClients: namesClients}}},
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
}

type collector struct {
	source Source

	mu      sync.Mutex // mu guards labeler.
	labeler labeler
}

// Describe declares nothing ahead, so the source is read by scrapes only and never at start.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	advice := c.source.Advice()
	c.mu.Lock()
	taken := c.labeler.read(c.source, advice)
	c.mu.Unlock()
	for _, section := range catalog() {
		for _, m := range section.metrics {
			m.write(taken, m.series(out))
		}
	}
}
