package sqlscan

import (
	"math/rand/v2"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"pooler/internal/testlab/pgtest"
)

// The server is the judge of whether a SET amid random quoting is a statement or only text.
func TestQuotingHidesTheSameAsInPostgreSQL(t *testing.T) {
	server, err := pgtest.Start(pgtest.Options{Settings: map[string]string{"backslash_quote": "on", "log_min_messages": "fatal"}})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	conn, err := pgconn.Connect(t.Context(), server.URL("postgres", "postgres"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	run := func(sql string) ([]*pgconn.Result, error) { return conn.Exec(t.Context(), sql).ReadAll() }

	quotes := [][2]string{
		{"'", "'"}, {"E'", "'"}, {"N'", "'"}, {"U&'", "'"}, {"$$", "$$"}, {"$a$", "$a$"}, {`1 "x`, `"`}, {"1/*", "*/"}, {"1--", "\n"},
	}
	pieces := []string{"'", "''", `\`, `\'`, `"`, "$", "$$", "$a", "/*", "*/", "--", "\n", "'\n'", "' --\r'", "\x95\\", "x", ";"}
	random := rand.New(rand.NewPCG(3, 4))
	operand := func() string {
		quote := quotes[random.IntN(len(quotes))]
		text := "SELECT " + quote[0]
		for range random.IntN(3) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text + quote[1]
	}
	outcomes := map[bool]int{}
	for _, mode := range [][2]string{{"on", "LATIN1"}, {"off", "LATIN1"}, {"on", "SJIS"}, {"off", "GBK"}} {
		opts := Options{BackslashEscapes: mode[0] == "off", Encoding: EncodingOf(mode[1])}
		if _, err := run("SET standard_conforming_strings = " + mode[0] + "; SET client_encoding = " + mode[1] + "; SET a.b = 0"); err != nil {
			t.Fatal(err)
		}
		for range 1500 {
			sql := operand() + "; SET a.b = 1; " + operand()
			results, err := run(sql)
			if err != nil {
				continue // most often a syntax error, and then nothing ran
			}
			after, err := run("SHOW a.b; SET a.b = 0")
			if err != nil {
				t.Fatal(err)
			}
			set := string(after[0].Rows[0][0]) == "1"
			outcomes[set]++
			if got := Scan([]byte(sql), opts); got.Flags&Sets != 0 != set || got.Statements != len(results) {
				t.Errorf("%q with %v: got %+v; the server ran %d statements, the SET among them: %v", sql, mode, got, len(results), set)
			}
		}
	}
	if outcomes[true] < 20 || outcomes[false] < 20 {
		t.Errorf("too few texts of one kind were valid: %v", outcomes)
	}
}
