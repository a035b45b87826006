package normalize

import (
	"math/rand/v2"
	"strings"
	"testing"

	"pooler/internal/sql/sqlscan"
)

func normalize(text string, options sqlscan.Options) Result {
	return new(Normalizer).Normalize([]byte(text), options, new(Cache))
}

func TestConstantsAndCommentsAreTakenOut(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT a1, 2, -3.5e-7, .5, 0xFF, a-1 FROM t2 WHERE b = -4;":    "SELECT a1, ?, ?, ?, ?, a-? FROM t2 WHERE b = ?",
		`select 'it''s', E'\'x', U&'\0041', B'01', "a 'b' 1" /* 9 */ x`: `select ?, ?, ?, ?, "a 'b' 1" x`,
		"select $$a$b$$, $t$ $$ $t$, $1 -- it's\n, 'x'":                 "select ?, ?, $1 , ?",
		"select E'a'\n -- c\n 'b\\'secret', 1":                          "select ?, ?",
		"select /* a /* b */ 'c */ 'not closed":                         "select ?",
		"delete from t where a IN (1, 2,3) or b = any(array[$1, $2])":   "delete from t where a IN (?) or b = any(array[?])",
		"insert into t values (1, 'a'), (2, 'b'),(3, 'c') returning 1":  "insert into t values (?, ?) returning ?",
		"select (1, 2), (3, 4), f(5, 6)":                                "select (?, ?), (?, ?), f(?, ?)",
		`SET app.key = abc; set x to "Def", g; update t set a = b`:      "SET app.key = ?; set x to ?, ?; update t set a = b",
		"ALTER ROLE r PASSWORD 'p'; ALTER ROLE r SET app.key TO abc":    "ALTER ROLE r PASSWORD ?; ALTER ROLE r SET app.key TO ?",
	} {
		if got := normalize(text, sqlscan.Options{}).Text; got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestTheConnectionsSettingsDecideWhereAStringEnds(t *testing.T) {
	for text, options := range map[string]sqlscan.Options{
		`select 'a\', secret', 'b'`:  {BackslashEscapes: true},
		`select 'a\', 'secret'`:      {},
		"select E'\x95\\', 'secret'": {Encoding: sqlscan.EncodingOf("SJIS")},
	} {
		if got := normalize(text, options).Text; got != "select ?, ?" {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestAFingerprintIgnoresOnlyWhatDoesNotMatter(t *testing.T) {
	fingerprint := func(text string) uint64 { return normalize(text, sqlscan.Options{}).Fingerprint }
	want := fingerprint(`SELECT "A" FROM t WHERE id IN (1)`)
	for text, same := range map[string]bool{
		"/* x */ select \"A\"\nfrom T where id in(2, 3);": true,
		`SELECT "a" FROM t WHERE id IN (1)`:               false,
		`SELECT "A" FROM t1 WHERE id IN (1)`:              false,
		`SELECT "A" FROM t WHERE i d IN (1)`:              false,
	} {
		if (fingerprint(text) == want) != same {
			t.Errorf("%s: want the same fingerprint: %v", text, same)
		}
	}
}

func TestATraceParentComesOnlyFromAComment(t *testing.T) {
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	for text, want := range map[string]string{
		"select 1 /*route='a',traceparent='" + parent + "'*/;": parent,
		"select $$traceparent='" + parent + "'$$":              "",
	} {
		if got := normalize(text, sqlscan.Options{}).TraceParent; got != want {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

func TestNoValueSurvivesAnyMixOrCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{
		"'SECRET'", "'SECRET''SECRET'", `e'\'SECRET\\'`, `'SECRET\'`, "$$'SECRET$$", "$a$ $$SECRET $a$", "/*'SECRET/*SECRET*/SECRET*/", "--'SECRET\n",
		"777", `"'"`, "a$b$", "(", ")", "[", "]", ",", "in", "values", "-", "$1", ";",
	}
	for range 5000 {
		var text strings.Builder
		for range random.IntN(12) {
			text.WriteString(parts[random.IntN(len(parts))] + " + ")
		}
		cut := text.String()[:random.IntN(text.Len()+1)]
		if got := normalize(cut, sqlscan.Options{}).Text; strings.ContainsAny(got, "SECRT7") {
			t.Fatalf("%q gives %q", cut, got)
		}
	}
}

func TestAHugeTextIsCutShort(t *testing.T) {
	if got := normalize("select "+strings.Repeat("é, ", 1<<18), sqlscan.Options{}).Text; len(got) > maxText+10 || !strings.HasSuffix(got, "...") {
		t.Errorf("got %d bytes", len(got))
	}
}

func BenchmarkNormalize(b *testing.B) {
	var n Normalizer
	cache, text := new(Cache), []byte("SELECT abalance FROM pgbench_accounts WHERE aid = 48213;")
	for b.Loop() {
		n.Normalize(text, sqlscan.Options{}, cache)
	}
}
