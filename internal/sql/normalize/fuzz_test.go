package normalize

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pooler/internal/sql/sqlscan"
)

// spellings returns the value as each kind of string constant that can hold it.
func spellings(value string, backslashEscapes bool) []string {
	doubled := strings.ReplaceAll(value, "'", "''")
	escaped := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(value)
	plain := doubled
	if backslashEscapes {
		plain = escaped
	}
	all := []string{"'" + plain + "'", "N'" + plain + "'", "e'" + escaped + "'", "U&'" + doubled + "'", "E''\n'" + escaped + "'"}
	for _, tag := range []string{"$$", "$a1$"} {
		if strings.Index(value+tag, tag) == len(value) {
			all = append(all, tag+value+tag)
		}
	}
	return all
}

func FuzzAValueShowsNowhereHoweverItIsQuoted(f *testing.F) {
	f.Add(`it's \' $$ -- /*traceparent='00-1'*/`, true)
	f.Add("'\n'", false)
	f.Fuzz(func(t *testing.T, value string, backslashEscapes bool) {
		if len(value) > maxRead/4 {
			return
		}
		for _, constant := range spellings(value, backslashEscapes) {
			got := normalize("select "+constant+" from t where a = "+constant, sqlscan.Options{BackslashEscapes: backslashEscapes})
			if got.Text != "select ? from t where a = ?" || got.TraceParent != "" {
				t.Fatalf("%q gives %q and the trace %q", constant, got.Text, got.TraceParent)
			}
		}
	})
}

func FuzzAnyTextGivesOneShortValidStatementWithNoString(f *testing.F) {
	f.Add("insert into t values (1, 'a'), (-2, $1); SET a TO b /*traceparent='00-1'*/", "select (a in (1, 2]")
	f.Fuzz(func(t *testing.T, text, earlier string) {
		got := normalize(text, sqlscan.Options{})
		if len(got.Text) > 3*maxText+len("...") || !utf8.ValidString(got.Text) || !strings.Contains(text, got.TraceParent) {
			t.Fatalf("got %q and the trace %q", got.Text, got.TraceParent)
		}
		if strings.Contains(got.Text, "'") && !strings.Contains(got.Text, `"`) {
			t.Fatalf("a quote is left in %q", got.Text)
		}
		// A Normalizer serves one client after another.
		var used Normalizer
		cache := NewCache()
		used.Normalize([]byte(earlier), sqlscan.Options{}, cache)
		again := used.Normalize([]byte(text), sqlscan.Options{}, cache)
		if again.Text != got.Text || again.Fingerprint != got.Fingerprint || again.TraceParent != got.TraceParent {
			t.Fatalf("after another text, %q became %q", got.Text, again.Text)
		}
	})
}

func FuzzATraceParentIsFoundAmongOtherTags(f *testing.F) {
	f.Add("route='%2Fa'", "tracestate='b'", false)
	f.Add("", "", true)
	f.Fuzz(func(t *testing.T, before, after string, long bool) {
		const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
		if tags := before + after; strings.ContainsAny(tags, "*/") || strings.Contains(before, "traceparent=") || len(tags) > 1000 {
			return
		}
		text := "select 1"
		if long {
			text += strings.Repeat(", a", maxCompared)
		}
		text += " /*" + before + ",traceparent='" + parent + "'," + after + "*/;"
		if got := normalize(text, sqlscan.Options{}).TraceParent; got != parent {
			t.Fatalf("got %q", got)
		}
	})
}
