package classify

import (
	"testing"

	"pooler/internal/observe/stats"
	"pooler/internal/sql/sqlscan"
)

// noObjects is a database with one unlogged table.
type noObjects struct{}

func (noObjects) Lookup([]byte) *sqlscan.Object            { return nil }
func (noObjects) IsKnown(name []byte) bool                 { return string(name) != "brand_new" }
func (noObjects) Unnamed() []*sqlscan.Object               { return nil }
func (noObjects) OperatorsNeedPrimary([]byte) stats.Reason { return 0 }

func (noObjects) NeedsPrimary(name []byte) stats.Reason {
	return map[string]stats.Reason{"scratch": stats.ReasonRelation}[string(name)]
}

func TestJudge(t *testing.T) {
	for text, want := range map[string]stats.Reason{
		"SELECT share, version FROM t -- update scratch":       0,
		"select $$ insert into scratch $$, 'nextval'":          0,
		"SELECT pg_catalog.count(*), pg_typeof(1);":            0,
		"SELECT current_setting ( 'app.x' )":                   0,
		"SELECT current_setting('app.x'), current_setting($1)": stats.ReasonServer,
		`TABLE public."scratch"`:                               stats.ReasonRelation,
		"TABLE SCRATCH":                                        stats.ReasonRelation,
		"SELECT 1 FROM t FOR /**/ NO KEY UPDATE":               stats.ReasonLock,
		"(SELECT 1 FROM t for share)":                          stats.ReasonLock,
		"SELECT pg_try_advisory_xact_lock_shared(1)":           stats.ReasonLock,
		"SELECT 1 INTO t":                                      stats.ReasonWrite,
		"WITH w AS (UPDATE t SET n = 1) SELECT 1":              stats.ReasonWrite,
		"SELECT lastval()":                                     stats.ReasonSequence,
		"SELECT txid_current()":                                stats.ReasonServer,
		"SELECT 1; SELECT 2":                                   stats.ReasonOther,
		"SELECT brand_new()":                                   stats.ReasonCatalog,
		"PREPARE p AS TABLE scratch":                           stats.ReasonRelation,
	} {
		if got := Judge([]byte(text), sqlscan.Options{}, noObjects{}).Stays; got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestOnlyACommentAroundAStatementIsAHint(t *testing.T) {
	for text, want := range map[string]Hint{
		"/* pooler: primary */ SELECT 1":                       PrimaryHint,
		"/*app*/ -- POOLER:standby\n SELECT 1":                 StandbyHint,
		"SELECT 1 /*pooler: standby*/ ;":                       StandbyHint,
		"/* pooler: standby */ SELECT 1 /* pooler: primary */": PrimaryHint,
		"SELECT '/* pooler: standby */'":                       NoHint,
		"SELECT '/* pooler: standby ' /* x */":                 NoHint,
		"/* user said: pooler: standby */ SELECT 1":            NoHint,
		"*/": NoHint,
	} {
		if got := ReadHint([]byte(text)); got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func FuzzRouting(f *testing.F) {
	f.Add("/* pooler: standby */ BEGIN READ ONLY; (SELECT 1 FOR SHARE); COMMIT -- x\n")
	f.Fuzz(func(t *testing.T, text string) {
		begin, body := CutBlock([]byte(text))
		if len(body) > len(text) || begin.Tag == "" && string(body) != text {
			t.Errorf("%q was cut to %q", text, body)
		}
		if MayBeRead(body) && ReadHint(body) > PrimaryHint || Judge(body, sqlscan.Options{}, noObjects{}).Stays >= stats.Reasons {
			t.Errorf("%q has no valid outcome", text)
		}
	})
}
