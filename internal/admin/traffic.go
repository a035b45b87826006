package admin

import (
	"cmp"
	"slices"
	"time"

	"pooler/internal/observe/stats"
)

// A counterSet says which counters the results about traffic have.
type counterSet int

const (
	allCounters counterSet = iota
	// releaseCounters are those of the release that SHOW VERSION names. PgBouncer added the logins after it.
	releaseCounters
)

// counterColumns gives the counters in their one order. PgBouncer names them differently in each
// result, so rename maps the usual names to the result's own.
func (set counterSet) counterColumns(t stats.Totals, prefix string, rename map[string]string) []cell {
	const microsecond = uint64(time.Microsecond)
	cells := []cell{
		numeric("server_assignment_count", t.Assignments),
		numeric("xact_count", t.Transactions),
		numeric("query_count", t.Queries),
		numeric("received", t.Received),
		numeric("sent", t.Sent),
		numeric("xact_time", t.TransactionTime/microsecond),
		numeric("query_time", t.QueryTime/microsecond),
		numeric("wait_time", t.WaitTime/microsecond),
		numeric("client_parse_count", t.ClientParses),
		numeric("server_parse_count", t.ServerParses),
		numeric("bind_count", t.Binds),
	}
	if set == allCounters {
		cells = append(cells, numeric("client_login_count", t.Logins))
	}
	for i := range cells {
		cells[i].name = prefix + cmp.Or(rename[cells[i].name], cells[i].name)
	}
	return cells
}

func ofDatabase(t stats.Traffic, counters ...[]cell) []cell {
	return append([]cell{text("database", t.Database)}, slices.Concat(counters...)...)
}

func (set counterSet) trafficColumns(t stats.Traffic) []cell {
	return ofDatabase(t,
		set.counterColumns(t.Totals, "total_", nil),
		set.counterColumns(stats.Totals(t.Averages), "avg_", map[string]string{"received": "recv"}),
	)
}

func (set counterSet) totalColumns(t stats.Traffic) []cell {
	return ofDatabase(t, set.counterColumns(t.Totals, "", map[string]string{"received": "bytes_received", "sent": "bytes_sent"}))
}

func (set counterSet) averageColumns(t stats.Traffic) []cell {
	return ofDatabase(t, set.counterColumns(stats.Totals(t.Averages), "", map[string]string{
		"received": "bytes_received", "sent": "bytes_sent",
		"client_parse_count": "avg_client_parse_count", "server_parse_count": "avg_server_parse_count",
		"bind_count": "avg_bind_count", "client_login_count": "avg_client_login_count",
	}))
}

func (set counterSet) grandTotals(p Pooler) []cell {
	sum := stats.Sum(p.Traffic())
	names := map[string]string{
		"received": "client_bytes", "sent": "server_bytes",
		"client_parse_count": "ps_client_parse_count", "server_parse_count": "ps_server_parse_count",
		"bind_count": "ps_bind_count",
	}
	return append(set.counterColumns(sum.Totals, "total_", names), set.counterColumns(stats.Totals(sum.Averages), "avg_", names)...)
}
