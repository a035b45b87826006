// Package metrics serves the pooler's gauges, counters and histograms to Prometheus.
//
// A scrape reads snapshots, so the relay path does no work for it. No user or database name,
// whatever its bytes, can break a scrape, and no number of them can make it grow without bound.
package metrics
