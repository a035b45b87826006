package sqlscan

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var opExamples = map[string][]Op{
	`;; /* c */ Prepare "P" (int) AS SELECT set_config($1, 'x', false) /* d */ ; EXECUTE "P"('a.b'::text, -1.5, f(1, 2), $1)`: {
		{Kind: OpPrepare, Name: "P", End: 65, Text: `Prepare "P" (int) AS SELECT set_config($1, 'x', false)`, Body: &Result{
			Flags: parsing, Statements: 1, Settings: []Setting{{Name: []Part{{Param: 1}}}},
		}},
		{Kind: OpExecute, Name: "P", Statement: 1, End: 119, Args: []Arg{{"a.b", true}, {"-1.5", true}, {}, {}}},
	},
	"PREPARE transaction AS SELECT 'a' \n": {
		{Kind: OpPrepare, Name: "transaction", End: 33, Text: "PREPARE transaction AS SELECT 'a'", Body: &Result{Statements: 1}},
	},
	"EXPLAIN (ANALYZE, FORMAT json) EXECUTE P":                   {{Kind: OpExecute, Name: "p", End: 40}},
	"EXPLAIN ANALYZE CREATE TABLE t AS EXECUTE p WITH NO DATA":   {{Kind: OpExecute, Name: "p", End: 56}},
	"CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION f()":    nil,
	"GRANT EXECUTE ON FUNCTION f TO r; SELECT 1 AS execute, a b": nil,
	"DEALLOCATE PREPARE p;DEALLOCATE prepare":                    {{Kind: OpDeallocate, Name: "p", End: 20}, {Kind: OpDeallocate, Name: "prepare", Statement: 1, End: 39}},
	`DEALLOCATE PREPARE ALL;DEALLOCATE "all"`:                    {{Kind: OpDeallocateAll, End: 22}, {Kind: OpDeallocate, Name: "all", Statement: 1, End: 39}},
	"DISCARD ALL;DISCARD SEQUENCES;DISCARD PLANS":                {{Kind: OpDiscardAll, End: 11}, {Kind: OpDiscardSequences, Statement: 1, End: 29}},
	"RESET ALL;RESET A.b":                                        {{Kind: OpResetAll, End: 9}, {Kind: OpReset, Name: "a.b", Statement: 1, End: 19}},
	"SET LOCAL a TO DEFAULT;SET a = 'default'":                   {{Kind: OpReset, Name: "a", Local: true, End: 22}},
	"SET TIME ZONE LOCAL":                                        {{Kind: OpReset, Name: "timezone", End: 19}},
	`LISTEN "a""B";UNLISTEN *`:                                   {{Kind: OpListen, Name: `a"B`, End: 13}, {Kind: OpUnlistenAll, Statement: 1, End: 24}},
	`UNLISTEN U&"\D83D\DE00"`:                                    {{Kind: OpUnlisten, Name: "😀", End: 23}},
	"DO $$ BEGIN EXECUTE q; EXECUTE 'LISTEN c' || n; END $$":     nil,
	"SELECT 1;DO 'BEGIN LISTEN c; EXECUTE ''PREPARE p AS SELECT 1''; END'": {
		{Kind: OpListen, Name: "c", Statement: 1, End: 68, Nested: true},
		{Kind: OpPrepare, Name: "p", Statement: 1, End: 68, Nested: true, Text: "PREPARE p AS SELECT 1", Body: &Result{Statements: 1}},
	},
}

func TestOpsComeInOrderWithTheirPlace(t *testing.T) {
	for sql, want := range opExamples {
		if got := Scan([]byte(sql), Options{}).Ops; !reflect.DeepEqual(got, want) {
			t.Errorf("%s\n got %+v\nwant %+v", sql, got, want)
		}
	}
}

func TestOnlyTopLevelSemicolonsEndStatements(t *testing.T) {
	for sql, want := range map[string]int{
		"": 0, " ; -- a\n ; /* b */": 0, "SELECT 1;;SELECT 2;": 2, "BEGIN; SELECT 1; END": 3,
		"CREATE RULE r AS ON INSERT TO t DO (NOTIFY a; NOTIFY b); SELECT 1":                                  2,
		"CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN a THEN 1 END; SELECT 1 end; END; END": 2,
		"CREATE OR REPLACE PROCEDURE p() BEGIN ATOMIC END; SELECT 1":                                         2,
		"SELECT begin atomic FROM t; SELECT 1":                                                               2,
	} {
		if got := Scan([]byte(sql), Options{}).Statements; got != want {
			t.Errorf("%s: %d statements, want %d", sql, got, want)
		}
	}
}

func TestMentionsNameCustomSettings(t *testing.T) {
	const reads = "SELECT current_setting('A.b', true), current_setting('work_mem'), 'x.y', 'no. t'; SHOW c.d; SHOW ALL;"
	for _, c := range []struct {
		sql      string
		mentions bool
		want     []string
	}{
		{reads, false, nil},
		{reads, true, []string{"a.b", "c.d"}},
		{reads + "SELECT set_config(k, '', false) FROM t", true, []string{"a.b", "c.d", "x.y"}},
	} {
		if got := Scan([]byte(c.sql), Options{Mentions: c.mentions}).Mentions; !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.sql, got, c.want)
		}
	}
}

func TestPassingALimitIsReported(t *testing.T) {
	var settings strings.Builder
	for i := range maxNames + 1 {
		fmt.Fprintf(&settings, "SET a.b%d = 1;", i)
	}
	deep := "SELECT 1"
	for i := range maxLevel {
		deep = fmt.Sprintf("DO $a%d$ BEGIN EXECUTE $b%[1]d$ %s $b%[1]d$; END $a%[1]d$", i, deep)
	}
	for sql, want := range map[string]Flags{
		settings.String():                     SetsUnknown,
		deep:                                  SetsUnknown,
		strings.Repeat("LISTEN c;", maxOps+1): Overflow,
		"SELECT $" + strings.Repeat("t", maxHeld) + "$": Overflow | SetsUnknown,
		"DO U&'" + strings.Repeat(" ", maxHeld) + "'":   Overflow | SetsUnknown,
	} {
		if got := Scan([]byte(sql), Options{}); got.Flags&want != want || len(got.Ops) > maxOps || len(got.Settings) > maxNames {
			t.Errorf("%.40s: flags %b, %d ops, %d settings", sql, got.Flags, len(got.Ops), len(got.Settings))
		}
	}
}

func TestPrepareKeepsItsSourceUpToMaxText(t *testing.T) {
	const start = "PREPARE p AS SELECT "
	for size, want := range map[int]int{MaxText: MaxText, MaxText + 1: 0} {
		sql := []byte(start + strings.Repeat("1", size-len(start)) + " /* after */ ;")
		for _, chunk := range []int{4096, len(sql)} {
			if got := len(scanChunks(new(Scanner), sql, Options{}, func() int { return chunk }).Ops[0].Text); got != want {
				t.Errorf("kept %d of %d bytes, want %d", got, size, want)
			}
		}
	}
}
