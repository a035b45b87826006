package logging

import (
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"pooler/internal/observe/stats"
)

// A statsField is one number of the periodic stats entry.
type statsField struct {
	key, phrase string // These are the log field's name, and its format in PgBouncer's line.
	value       uint64
}

func statsFields(a stats.Averages) []statsField {
	const microsecond = uint64(time.Microsecond)
	return []statsField{
		{"xacts_per_second", "%d xacts/s", a.Transactions},
		{"queries_per_second", "%d queries/s", a.Queries},
		{"client_parses_per_second", "%d client parses/s", a.ClientParses},
		{"server_parses_per_second", "%d server parses/s", a.ServerParses},
		{"binds_per_second", "%d binds/s", a.Binds},
		{"client_logins_per_second", "%d client logins/s", a.Logins},
		{"received_bytes_per_second", "in %d B/s", a.Received},
		{"sent_bytes_per_second", "out %d B/s", a.Sent},
		{"xact_microseconds", "xact %d us", a.TransactionTime / microsecond},
		{"query_microseconds", "query %d us", a.QueryTime / microsecond},
		{"wait_microseconds", "wait %d us", a.WaitTime / microsecond},
	}
}

// Stats gives the fields of the periodic entry, whose message is "stats".
func Stats(averages stats.Averages) (fields []zap.Field) {
	for _, f := range statsFields(averages) {
		fields = append(fields, zap.Uint64(f.key, f.value))
	}
	return fields
}

func (f entryFields) statsLine() string {
	var phrases []string
	for _, field := range statsFields(stats.Averages{}) {
		phrases = append(phrases, fmt.Sprintf(field.phrase, f[field.key]))
	}
	return "stats: " + strings.Join(phrases, ", ")
}
