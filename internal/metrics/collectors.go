package metrics

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"pooler/internal/stats"
)

// collector declares no metrics ahead, so the source is read by scrapes only and never at start.
type collector func(chan<- prometheus.Metric)

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

func poolCollector(source Source) collector {
	var (
		clients = describe("pool_client_connections", "Client connections, by state.", "database", "user", "state")
		servers = describe("pool_server_connections", "Server connections, by state.", "database", "user", "state")
		cancels = describe("pool_cancel_requests", "Cancel requests under way, by state.", "database", "user", "state")
		maxWait = describe("pool_max_wait_seconds", "How long the oldest waiting client has waited.", "database", "user")
	)
	return func(out chan<- prometheus.Metric) {
		for _, pool := range source.Pools() {
			database, user := label(pool.Database), label(pool.User)
			gauge := func(desc *prometheus.Desc, state string, count int) {
				out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(count), database, user, state)
			}
			gauge(clients, "active", pool.ClientsActive)
			gauge(clients, "waiting", pool.ClientsWaiting)
			gauge(servers, "active", pool.ServersActive)
			gauge(servers, "active_cancel", pool.ServersActiveCancel)
			gauge(servers, "being_canceled", pool.ServersBeingCanceled)
			gauge(servers, "idle", pool.ServersIdle)
			gauge(servers, "used", pool.ServersUsed)
			gauge(servers, "tested", pool.ServersTested)
			gauge(servers, "login", pool.ServersLogin)
			gauge(cancels, "active", pool.CancelsActive)
			gauge(cancels, "waiting", pool.CancelsWaiting)
			out <- prometheus.MustNewConstMetric(maxWait, prometheus.GaugeValue, pool.MaxWait.Seconds(), database, user)
		}
	}
}

func trafficCollector(source Source) collector {
	return func(out chan<- prometheus.Metric) {
		for _, traffic := range source.Traffic() {
			for _, counter := range counters(traffic.Totals) {
				desc := describe(counter.name, counter.help, "database")
				out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, counter.value, label(traffic.Database))
			}
		}
	}
}

type counter struct {
	name, help string
	value      float64
}

func counters(t stats.Totals) []counter {
	const second = 1e9
	return []counter{
		{"client_logins_total", "Successful client logins.", float64(t.Logins)},
		{"server_assignments_total", "Times a client was given a server connection.", float64(t.Assignments)},
		{"transactions_total", "Transactions finished.", float64(t.Transactions)},
		{"queries_total", "Queries finished.", float64(t.Queries)},
		{"received_bytes_total", "Bytes received from clients.", float64(t.Received)},
		{"sent_bytes_total", "Bytes sent to clients.", float64(t.Sent)},
		{"transaction_seconds_total", "Time spent in transactions, busy or idle.", float64(t.TransactionTime) / second},
		{"query_seconds_total", "Time spent in queries.", float64(t.QueryTime) / second},
		{"wait_seconds_total", "Time that clients waited for a server connection.", float64(t.WaitTime) / second},
		{"client_parses_total", "Named statements prepared by clients.", float64(t.ClientParses)},
		{"server_parses_total", "Named statements prepared on servers.", float64(t.ServerParses)},
		{"binds_total", "Executions of named statements.", float64(t.Binds)},
	}
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("pooler_"+name, help, labels, nil)
}

// label quotes a name that is not UTF-8. Two equal label sets would fail the whole scrape, so it
// replaces no bytes, and also quotes a name that could pass for a quoted one.
func label(name string) string {
	if utf8.ValidString(name) && !strings.HasPrefix(name, `"`) {
		return name
	}
	return strconv.Quote(name)
}
