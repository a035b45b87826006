package metrics

import (
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"pooler/internal/observe/stats"
)

// series takes one metric's values.
type series struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	out  chan<- prometheus.Metric
}

func (m *metric) series(out chan<- prometheus.Metric) series {
	s := series{prometheus.NewDesc(prefix+m.name, strings.ReplaceAll(m.help, "`", ""), m.labels, nil), prometheus.GaugeValue, out}
	if m.kind == counter {
		s.kind = prometheus.CounterValue
	}
	return s
}

func (s series) value(value float64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(s.desc, s.kind, value, labels...)
}

// A fold makes one value of the rows that share their labels.
type fold func(a, b float64) float64

func sum(a, b float64) float64     { return a + b }
func maximum(a, b float64) float64 { return max(a, b) }

func folded[Row any](rows []Row, f fold, value func(*Row) float64) (result float64) {
	for i := range rows {
		result = f(result, value(&rows[i]))
	}
	return result
}

func seconds(nanoseconds uint64) float64 { return float64(nanoseconds) / float64(time.Second) }

func poolStates(name, help string, states func(*stats.Pool) map[string]int) metric {
	return metric{name, help, gauge, []string{"database", "user", "state"}, func(s *snapshot, out series) {
		for key, pools := range s.pools {
			counts := map[string]int{}
			for i := range pools {
				for state, n := range states(&pools[i]) {
					counts[state] += n
				}
			}
			for state, n := range counts {
				out.value(float64(n), key.database, key.user, state)
			}
		}
	}}
}

func poolGauge(name, help string, f fold, value func(*stats.Pool) float64) metric {
	return metric{name, help, gauge, []string{"database", "user"}, func(s *snapshot, out series) {
		for key, pools := range s.pools {
			out.value(folded(pools, f, value), key.database, key.user)
		}
	}}
}

func byDatabase(name, help string, kind kind, write func(s *snapshot, database string, out series)) metric {
	return metric{name, help, kind, []string{"database"}, func(s *snapshot, out series) {
		for database := range s.usage {
			write(s, database, out)
		}
	}}
}

func pinGauge(name, help string, f fold, value func(*stats.Pin) float64) metric {
	return byDatabase(name, help, gauge, func(s *snapshot, database string, out series) {
		out.value(folded(s.pins[database], f, value), database)
	})
}

func count(name, help string, value func(*stats.Usage) uint64) metric {
	return byDatabase(name, help, counter, func(s *snapshot, database string, out series) {
		out.value(float64(value(s.usage[database])), database)
	})
}

func elapsed(name, help string, nanoseconds func(*stats.Usage) uint64) metric {
	return byDatabase(name, help, counter, func(s *snapshot, database string, out series) {
		out.value(seconds(nanoseconds(s.usage[database])), database)
	})
}

func durations(name, help string, nanoseconds func(*stats.Usage) uint64, buckets func(*stats.Usage) [stats.Buckets]uint64) metric {
	return byDatabase(name, help, histogram, func(s *snapshot, database string, out series) {
		usage := s.usage[database]
		counts := buckets(usage)
		upTo := map[float64]uint64{}
		total := uint64(0)
		for i, bound := range stats.Bounds() {
			total += counts[i]
			upTo[bound.Seconds()] = total
		}
		out.out <- prometheus.MustNewConstHistogram(out.desc, total+counts[stats.Buckets-1], seconds(nanoseconds(usage)), upTo, database)
	})
}

func overall(name, help string, kind kind, value func(*snapshot) uint64) metric {
	return metric{name, help, kind, nil, func(s *snapshot, out series) { out.value(float64(value(s))) }}
}

// countByKey shows every key from the start, since rate() misses the step that creates a series.
func countByKey[Key ~string](name, what, label string, keys []Key, counts func(*snapshot) map[Key]uint64) metric {
	quoted := make([]string, len(keys))
	for i, key := range keys {
		quoted[i] = "`" + string(key) + "`"
	}
	help := fmt.Sprintf("%s, by %s: %s.", what, label, strings.Join(quoted, ", "))
	return metric{name, help, counter, []string{label}, func(s *snapshot, out series) {
		for _, key := range keys {
			out.value(float64(counts(s)[key]), string(key))
		}
	}}
}

func budgetGauge(name, help string, value func(*stats.Budget) (n int, known bool)) metric {
	return metric{name, help, gauge, []string{"server"}, func(s *snapshot, out series) {
		for server, budget := range s.budgets {
			if n, known := value(&budget); known {
				out.value(float64(n), server)
			}
		}
	}}
}
