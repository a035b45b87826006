package admin

import (
	"strings"
	"testing"

	"pooler/internal/observe/stats"
)

func TestExactColumnsLeaveOutTheLoginsAtOnce(t *testing.T) {
	pooler := &fakePooler{traffic: []stats.Traffic{{Database: "app"}}}
	f := connect(t, pooler)
	names := func(command string) (names []string) {
		result := f.succeeds("SHOW " + command)[0]
		for _, row := range result.Rows {
			if len(row) != len(result.FieldDescriptions) {
				t.Fatalf("%s: a row of %d values under %d columns", command, len(row), len(result.FieldDescriptions))
			}
			if command == "TOTALS" {
				names = append(names, string(row[0]))
			}
		}
		for _, field := range result.FieldDescriptions {
			names = append(names, field.Name)
		}
		return names
	}
	for command, want := range map[string][2]int{"STATS": {25, 23}, "STATS_TOTALS": {13, 12}, "STATS_AVERAGES": {13, 12}, "TOTALS": {26, 24}} {
		pooler.exactColumns.Store(false)
		all := names(command)
		pooler.exactColumns.Store(true)
		exact := names(command)
		if len(all) != want[0] || len(exact) != want[1] || strings.Contains(strings.Join(exact, " "), "login") {
			t.Errorf("%s has %d names, and then %q", command, len(all), exact)
		}
	}
}
