//go:build linux

package main

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pooler/internal/testlab/pgtest"
)

func TestARatioIsTheMedianOfPairsNotTheRatioOfMedians(t *testing.T) {
	got := rows("w", []series{
		{"base", []result{{tps: 100, cpuPerTransaction: 8}, {tps: 200, cpuPerTransaction: 8}, {tps: 400, cpuPerTransaction: 8}}},
		{"other", []result{{tps: 300}, {tps: 100}, {tps: 800}}},
	}, []metric{tps, cpuPerTransaction})
	if want := "| w | base | 200 | 8.00 |\n| w | other | 300 (2.00x) | - |\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestWarmUpAndWindDownAreLeftOut(t *testing.T) {
	logs := t.TempDir()
	lines := "0 1 900000 0 9 500000\n0 2 2000 0 10 500000\n0 3 2000 0 12 0\n0 4 900000 0 13 1\n"
	if err := os.WriteFile(filepath.Join(logs, "log.1"), []byte(lines), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := summarize([]progress{{10, 7, time.Second}, {11, 400, time.Second}, {13, 100, time.Second + 6*time.Millisecond}}, logs)
	if want := (result{tps: 200, p50: 2, p99: 2, cpuPerTransaction: 10}); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}

func TestOnlyThePoolersStatementsCountAsItsServerTime(t *testing.T) {
	spent, checks := poolersShare(`[1] LOG:  duration: 50.000 ms  statement: ` + lightRead + `
[1] LOG:  duration: 1.000 ms  parse <unnamed>: SELECT
	txid_current_snapshot()
[1] LOG:  duration: 2.000 ms  execute <unnamed>: SELECT
	txid_current_snapshot()
[1] LOG:  duration: 0.500 ms  statement: COMMIT
`)
	if spent != 3500*time.Microsecond || checks != 1 {
		t.Errorf("got %v in %d checks, want 3.5ms in 1", spent, checks)
	}
}

func TestAVariantsSettingsWinAndKeepTheirTypes(t *testing.T) {
	variant, err := parseVariant("big=bin/other,default_pool_size=32,pool_mode=session,flag=true,delay=500ms")
	if err != nil {
		t.Fatal(err)
	}
	w := workload{shared: settings{"default_pool_size": "4"}, ours: settings{"extra": "0.5"}}
	_, text, err := variant.config(w, &pgtest.Server{Host: "127.0.0.1", Port: 1}, 2, "users")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"default_pool_size = 32", `pool_mode = "session"`, "flag = true", `delay = "500ms"`, "extra = 0.5", `listen_addr = "127.0.0.1"`} {
		if !strings.Contains(string(text), want+"\n") {
			t.Errorf("no %s in\n%s", want, text)
		}
	}
}

func TestWrongFlagsAreNamedBeforeAnythingStarts(t *testing.T) {
	for args, want := range map[string]string{
		"-only select-2":     `"select-2"`,
		"-rounds 0":          "at least 1",
		"select-1":           "-only",
		"-pgbouncer ./typo/": "PgBouncer",
	} {
		if _, err := parseFlags(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", args, err, want)
		}
	}
}

func TestASurgeCountsOnlyAnswersThatCameInTime(t *testing.T) {
	const ms = time.Millisecond
	got := summarizeSurge([]arrival{
		{0, 40 * ms, true}, {100 * ms, 60 * ms, false}, {200 * ms, 600 * ms, true},
		{1500 * ms, 200 * ms, true}, {1800 * ms, 40 * ms, true},
	}, time.Second, 2)
	if want := (result{goodput: 50, goodputMedian: 40, recovery: 0.5}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
