package metrics

import (
	"cmp"
	"net"
	"strconv"

	"pooler/internal/observe/stats"
)

func hostMetrics() []metric {
	return []metric{
		byHost("host_up", "1 if the host answers, and 0 if it does not. Absent until it has been tried.", gauge, func(h *stats.Host) (float64, bool) {
			return oneIf(h.Health == stats.HostUp), h.Health != stats.HostUnknown
		}),
		byHost("host_standby", "1 for a standby, and 0 for a primary.", gauge, func(h *stats.Host) (float64, bool) {
			return oneIf(h.Role == stats.RoleStandby), h.Role != ""
		}),
		byHost("host_lag_seconds", "How far a standby is behind.", gauge, func(h *stats.Host) (float64, bool) { return h.Lag.Seconds(), h.HasLag }),
		byHost("standby_reads_total", "Reads sent to the host as a standby.", counter, func(h *stats.Host) (float64, bool) {
			return float64(h.Reads), h.Routing
		}),
		{
			"primary_reads_total", "Reads that have stayed on the primary, by the reason in SHOW READS.", counter,
			[]string{"database", "reason"}, func(s *snapshot, out series) {
				for _, row := range s.primaryReads {
					out.value(float64(row.Reads), entryLabel(row.Database), row.Reason.String())
				}
			},
		},
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// entryLabel is label for a name in the configuration, where "*" stands for itself.
func entryLabel(name string) string {
	if name == stats.AllOthers {
		return name
	}
	return label(name)
}

func byHost(name, help string, kind kind, value func(*stats.Host) (n float64, known bool)) metric {
	return metric{name, help, kind, []string{"database", "host", "address"}, func(s *snapshot, out series) {
		for _, h := range s.hosts {
			if n, known := value(&h); known {
				out.value(n, entryLabel(h.Database), label(h.Name), label(net.JoinHostPort(cmp.Or(h.Addr, h.Name), strconv.Itoa(h.Port))))
			}
		}
	}}
}
