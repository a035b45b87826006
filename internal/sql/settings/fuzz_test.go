package settings

import (
	"slices"
	"strings"
	"testing"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

func FuzzANameAndAValueNeverBecomeSQL(f *testing.F) {
	f.Add("search_path", `a, "b""'; LISTEN c; --", \`, true)
	f.Add(`app.a"; LISTEN c; --`, `\'; LISTEN c; --`, false)
	f.Fuzz(func(t *testing.T, name, value string, setConfig bool) {
		if name == "" || strings.Contains(name, "\x00") || len(name)+len(value) > 500 {
			return
		}
		var a Assignments
		a.Set(name, value)
		a.Reset(name)
		statements := a.Statements(setConfig)
		// The last statement is found only if the others have closed all their quotes.
		sql := strings.Join(statements, ";") + ";NOTIFY a"
		for _, escapes := range []bool{false, true} {
			found := sqlscan.Scan([]byte(sql), sqlscan.Options{BackslashEscapes: escapes})
			if found.Statements != len(statements)+1 || found.Flags&sqlscan.Notifies == 0 {
				t.Fatalf("%q has %d statements", sql, found.Statements)
			}
		}
	})
}

func FuzzAListSurvivesQuoting(f *testing.F) {
	f.Add(`"$user", Public,"a""b, c"`)
	f.Fuzz(func(t *testing.T, list string) {
		items := splitList(list, true)
		var quoted []string
		for _, item := range items {
			quoted = append(quoted, proto.QuoteIdentifier(item))
		}
		if again := splitList(strings.Join(quoted, " , "), true); !slices.Equal(again, items) {
			t.Fatalf("%q came back as %q", items, again)
		}
	})
}
