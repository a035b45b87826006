package catalog

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/zap"

	"pooler/internal/sql/sqlscan"
)

// snapshotOf is a reading with no server, whose rows are given as text.
func snapshotOf(rows ...[]string) *Snapshot {
	empty := NewWatch(zap.NewNop(), nil).verified.Load().snapshot
	g := newGraph(empty, nil)
	g.routes = true
	for _, columns := range rows {
		var r row
		for i, column := range columns {
			r[i] = []byte(column)
		}
		g.addRow(&r)
	}
	g.propagate()
	return g.snapshot(empty)
}

// withFunction has set_tenant, and the function f with the body.
func withFunction(language, body string) *Snapshot {
	catalog := strconv.Itoa(pgProc)
	encode := func(text string) string { return hex.EncodeToString([]byte(text)) }
	return snapshotOf(
		[]string{rowObject, catalog, "1", "function", encode("set_tenant")},
		[]string{rowObject, catalog, "2", "function", encode("f")},
		[]string{rowSource, catalog, "1", "plpgsql", "v", encode(setsTenant)},
		[]string{rowSource, catalog, "2", language, "v", encode(body)})
}

func FuzzNothingElseInABodyHidesAStatefulCall(f *testing.F) {
	f.Add(`it's $$ /* \`, "EXECUTE format('SELECT %I(%s)', a, b) || c; END")
	f.Add("%s", "DISCARD ALL; RESET ALL; DROP FUNCTION set_tenant; '")
	f.Fuzz(func(t *testing.T, value, rest string) {
		if strings.Contains(value+rest, "\x00") {
			return
		}
		constant := "'" + strings.ReplaceAll(value, "'", "''") + "'"
		name := `"a` + strings.ReplaceAll(value, `"`, `""`) + `"`
		comment := "--" + strings.NewReplacer("\n", "", "\r", "").Replace(value) + "\n"
		query := "SELECT " + constant + " AS " + name + comment + ", set_tenant();"
		for _, source := range [][2]string{
			{"sql", query + rest},
			{"plpgsql", "DECLARE " + name + " text := " + constant + "; BEGIN " + comment + "PERFORM set_tenant();" + rest},
			{"plpgsql", "BEGIN EXECUTE '" + strings.ReplaceAll(query, "'", "''") + "';" + rest},
		} {
			if scan(withFunction(source[0], source[1]), "SELECT f()").Flags&sqlscan.Sets == 0 {
				t.Fatalf("this %s passes for stateless: %s", source[0], source[1])
			}
		}
	})
}

func FuzzASettingsNameComesOutOfAnExpressionTree(f *testing.F) {
	f.Add("Tenant é", true)
	f.Fuzz(func(t *testing.T, suffix string, signed bool) {
		name := "app." + strings.ReplaceAll(suffix, "\x00", "")
		// Whether a char has a sign depends on the server's processor.
		var printed strings.Builder
		for _, c := range append([]byte{byte(len(name)+4) << 2, 0, 0, 0}, name...) {
			if signed {
				fmt.Fprint(&printed, " ", int8(c))
			} else {
				fmt.Fprint(&printed, " ", c)
			}
		}
		if got := snapshotOf([]string{rowReadName, printed.String()}).Settings; !slices.Equal(got, []string{lowerASCII(name)}) {
			t.Fatalf("%q came out as %q", name, got)
		}
	})
}
