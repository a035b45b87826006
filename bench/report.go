//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// metric is a column of the report.
type metric string

const (
	tps               metric = "tps"
	p50               metric = "p50 ms"
	p99               metric = "p99 ms"
	cpuPerTransaction metric = "CPU µs/txn"
	memoryPerClient   metric = "kB/idle client"

	firstQuery     metric = "first query ms"
	serverReading  metric = "server ms/database"
	peakGrowth     metric = "peak MB"
	lastingGrowth  metric = "lasting MB"
	checkRate      metric = "checks/s"
	watchingReads  metric = "% of a core, reads"
	watchingWrites metric = "% of a core, writes"
)

// result is one run. It lacks the metrics that do not apply.
type result map[metric]float64

// series is one target's runs of one workload, by round.
type series struct {
	target string
	rounds []result
}

func header(columns []metric) string {
	text := "| Workload | Target |"
	for _, m := range columns {
		text += " " + string(m) + " |"
	}
	return text + "\n|---|---|" + strings.Repeat("--:|", len(columns)) + "\n"
}

// rows compares every series with the first.
func rows(workload string, all []series, columns []metric) string {
	var text strings.Builder
	for i, s := range all {
		var baseline []result
		if i > 0 {
			baseline = all[0].rounds
		}
		fmt.Fprintf(&text, "| %s | %s |", workload, s.target)
		for _, m := range columns {
			fmt.Fprintf(&text, " %s |", cell(m, s.rounds, baseline))
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func cell(m metric, rounds, baseline []result) string {
	var values []float64
	for _, r := range rounds {
		if value, ok := r[m]; ok {
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		return "-"
	}
	text := number(quantile(values, 0.5))
	if found := ratios(m, rounds, baseline); len(found) > 0 {
		text += fmt.Sprintf(" (%.2fx)", quantile(found, 0.5))
	}
	return text
}

// ratios compares within each round, since the machine's speed drifts between them.
func ratios(m metric, rounds, baseline []result) (found []float64) {
	for i, base := range baseline {
		if value, ok := rounds[i][m]; ok && base[m] > 0 {
			found = append(found, value/base[m])
		}
	}
	return found
}

func number(v float64) string {
	if v >= 100 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%#.3g", v)
}

// quantile sorts values and interpolates between the two nearest.
func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	whole, fraction := math.Modf(q * float64(len(values)-1))
	low, high := values[int(whole)], values[min(int(whole)+1, len(values)-1)]
	return low + (high-low)*fraction
}
