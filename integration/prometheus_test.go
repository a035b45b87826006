package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// promtool returns what it printed, and fails the test unless it succeeds.
func promtool(t *testing.T, input string, args ...string) string {
	t.Helper()
	program, err := exec.LookPath("../.tools/promtool/promtool")
	if err != nil {
		program = "promtool"
	}
	cmd := command(t.Context(), program, args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("promtool, which `make need-promtool` installs: %v\n%s", err, output)
	}
	return string(output)
}

func TestEachAlertFiresForItsFaultAndNotForAHealthyPooler(t *testing.T) {
	t.Parallel()
	contains(t, promtool(t, "", "test", "rules", "../configs/alerts_test.yml"), "SUCCESS")
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../configs/grafana.json")
	must(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal(text, &dashboard))
	rules, count := "groups:\n- name: dashboard\n  rules:\n", 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			count++
			rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", count, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	file := filepath.Join(t.TempDir(), "rules.yml")
	must(t, os.WriteFile(file, []byte(rules), 0o600))
	equal(t, "there are queries", count > 0, true)
	contains(t, promtool(t, "", "check", "rules", file), fmt.Sprintf("%d rules found", count))
}

func TestALiveScrapeCountsWhatHappenedAndSatisfiesPromtool(t *testing.T) {
	t.Parallel()
	address := target{host: loopback, port: freePort(t)}.address()
	p := startPooler(t, config{
		"pooler":         {"http_addr": address, "default_pool_size": 1},
		"databases.down": {"port": freePort(t), "query_wait_timeout": 0.1},
		"users.other":    {"idle_transaction_timeout": 0.1},
	})
	conn, err := pgx.Connect(t.Context(), p.url(""))
	must(t, err)
	defer conn.Close(t.Context())
	for i := range 4 {
		if i == 3 {
			p.console().exec("RECONNECT")
		}
		_, err := conn.Exec(t.Context(), "SELECT $1::int", i)
		must(t, err)
	}
	p.connect().exec(takeLock)
	p.as("stranger").beginLogin().untilClosed()
	p.in("query_timeout").beginLogin().untilClosed()
	p.in("down").beginLogin().untilClosed()
	idler := p.as("other").connect()
	idler.hold()
	idler.untilClosed()
	p.as("other").connect().send(query("SELECT pg_terminate_backend(pg_backend_pid())"))

	for _, sample := range []string{
		`pooler_prepared_statement_hits_total{database="app"} 3`,
		`pooler_prepared_statement_misses_total{database="app"} 1`,
		`pooler_pinned_connections{database="app"} 1`,
		`pooler_pool_size_connections{database="app",user="app"} 1`,
		`pooler_client_errors_total{cause="authentication"} 1`,
		`pooler_client_errors_total{cause="no_such_database"} 1`,
		`pooler_client_errors_total{cause="shutdown"} 1`,
		`pooler_client_errors_total{cause="timeout"} 2`,
		`pooler_timeouts_total{setting="query_wait_timeout"} 1`,
		`pooler_timeouts_total{setting="idle_transaction_timeout"} 1`,
		`pooler_timeouts_total{setting="query_timeout"} 0`,
		`pooler_client_login_failures_total 2`,
	} {
		awaitSample(t, address, sample)
	}
	page := metricsPage(t, address)
	contains(t, page, "\npooler_budget_allowed_connections{server=", "\npooler_wait_duration_seconds_bucket{")
	equal(t, "the failed dials are missing", strings.Contains(page, "\npooler_server_login_failures_total 0\n"), false)
	equal(t, "promtool's remarks", strings.TrimSpace(promtool(t, page, "check", "metrics")), "")
}
