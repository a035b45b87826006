// Package metrics serves the pooler's gauges and counters to Prometheus.
//
// A scrape reads snapshots, so the relay path does no work for it. No user or database name,
// whatever its bytes, can break a scrape.
package metrics
