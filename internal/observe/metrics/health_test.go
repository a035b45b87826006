package metrics

import (
	"strings"
	"testing"
	"time"

	"pooler/internal/observe/stats"
)

func TestHealthMetricsShowPausesReloadsCertificatesAndTheWorstSeverity(t *testing.T) {
	source := labeling(1)
	for _, user := range []string{"ann", "bob", "eve"} {
		source.add("app", user, 1)
	}
	source.databases = []stats.Database{{Name: "app"}, {Name: "unused", Paused: true}}
	source.overview.ReloadFailed, source.overview.LoadedAt = true, time.Unix(500, 0)
	source.overview.Certificates = map[string]time.Time{"client_tls_cert_file": time.Unix(900, 0)}
	source.advice = []stats.Advice{
		{Database: "*", User: "*", Diagnosis: stats.Refusing, Severity: stats.Failing},
		{Database: "unused", User: "*", Diagnosis: stats.PoolPaused, Severity: stats.Degraded},
		{Database: "app", User: "ann", Diagnosis: stats.WellSized},
		{Database: "app", User: "bob", Diagnosis: stats.Blocked, Severity: stats.Failing},
		{Database: "app", User: "eve", Diagnosis: stats.Blocked, Severity: stats.Degraded},
	}
	handler := Handler(source, false)
	scrape(t, handler,
		`pooler_diagnosis_severity{database="*",diagnosis="refusing_clients",user="*"} 2`,
		`pooler_diagnosis_severity{database="unused",diagnosis="paused",user="*"} 1`,
		`pooler_diagnosis_severity{database="app",diagnosis="ok",user="ann"} 0`,
		`pooler_diagnosis_severity{database="app",diagnosis="blocked",user="*"} 2`,
		`pooler_paused 0`, `pooler_database_paused{database="app"} 0`, `pooler_database_paused{database="unused"} 1`,
		`pooler_config_last_reload_successful 0`, `pooler_config_last_reload_success_timestamp_seconds 500`,
		`pooler_tls_certificate_expiry_timestamp_seconds{setting="client_tls_cert_file"} 900`,
	)
	source.overview.State = stats.Suspended
	scrape(t, handler, `pooler_paused 1`, `pooler_database_paused{database="app"} 1`)
}

func TestAnIdlePoolGivesUpItsLabelAndNoTimeIsLostOrCountedTwice(t *testing.T) {
	source := labeling(1)
	handler := Handler(source, false)
	source.usage = []stats.Usage{{Database: "app"}}
	held := func(ann, bob int, lines ...string) {
		t.Helper()
		source.pools = []stats.Pool{{Database: "app", User: "ann", HeldTime: time.Duration(ann) * time.Second}, {Database: "app", User: "bob", HeldTime: time.Duration(bob) * time.Second}}
		for i := range lines {
			lines[i] = `pooler_pool_held_seconds_total{database="app",user=` + lines[i]
		}
		scrape(t, handler, lines...)
	}
	held(5, 2, `"ann"} 5`, `"*"} 2`)
	held(6, 4, `"ann"} 6`, `"*"} 4`)
	held(6, 7, `"bob"} 3`, `"*"} 4`)
	held(6, 7, `"bob"} 3`, `"*"} 4`)
	held(8, 8, `"bob"} 4`, `"*"} 6`)
}

func TestAnIdleDatabaseGivesUpItsLabelWithoutAJumpInTheRest(t *testing.T) {
	source := labeling(1)
	handler := Handler(source, false)
	source.add("first", "ann", 100)
	source.add("second", "ann", 1)
	scrape(t, handler, `pooler_queries_total{database="first"} 100`, `pooler_queries_total{database="*"} 1`)
	source.pools[0].ClientsWaiting = 0
	body := scrape(t, handler, `pooler_queries_total{database="second"} 1`, `pooler_queries_total{database="*"} 1`)
	if strings.Contains(body, `database="first"`) {
		t.Error("the idle database still has a label")
	}
}
