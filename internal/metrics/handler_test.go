package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"pooler/internal/stats"
)

type snapshots struct {
	pools   []stats.Pool
	traffic []stats.Traffic
}

func (s *snapshots) Pools() []stats.Pool      { return s.pools }
func (s *snapshots) Traffic() []stats.Traffic { return s.traffic }

func scrape(t *testing.T, handler http.Handler, wantLines ...string) string {
	t.Helper()
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	body := response.Body.String()
	if response.Code != http.StatusOK {
		t.Fatalf("status %d: %s", response.Code, body)
	}
	for _, line := range wantLines {
		if !strings.Contains(body, "\n"+line+"\n") {
			t.Errorf("no line %s", line)
		}
	}
	return body
}

func TestAScrapeShowsCurrentValuesInBaseUnits(t *testing.T) {
	source := &snapshots{}
	handler := Handler(source)
	scrape(t, handler, "# TYPE go_goroutines gauge", "# TYPE process_cpu_seconds_total counter")

	source.pools = []stats.Pool{{
		Database: "app", User: "ann", ClientsWaiting: 3, ServersIdle: 4, CancelsActive: 5, MaxWait: 1500 * time.Millisecond,
	}}
	source.traffic = []stats.Traffic{{Database: "app", Totals: stats.Totals{Queries: 7, Sent: 8, QueryTime: 250e6}}}
	body := scrape(t, handler,
		`pooler_pool_client_connections{database="app",state="waiting",user="ann"} 3`,
		`pooler_pool_server_connections{database="app",state="idle",user="ann"} 4`,
		`pooler_pool_cancel_requests{database="app",state="active",user="ann"} 5`,
		`pooler_pool_max_wait_seconds{database="app",user="ann"} 1.5`,
		`pooler_queries_total{database="app"} 7`,
		`pooler_sent_bytes_total{database="app"} 8`,
		`pooler_query_seconds_total{database="app"} 0.25`,
	)
	if problems, err := promlint.New(strings.NewReader(body)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("breaks Prometheus conventions: %v %v", problems, err)
	}
}

func TestNoNameBreaksAScrapeOrHidesAnother(t *testing.T) {
	names := []string{"caf\xe9", "caf\xe8", `caf\xe9`, `"caf\xe9"`, "caf\uFFFD", "café", "a\nb\"}", ""}
	source := &snapshots{}
	for _, name := range names {
		source.pools = append(source.pools, stats.Pool{Database: name, User: name})
		source.traffic = append(source.traffic, stats.Traffic{Database: name})
	}
	body := scrape(t, Handler(source), `pooler_queries_total{database="café"} 0`)
	for _, metric := range []string{"pooler_queries_total", "pooler_pool_max_wait_seconds"} {
		if got := strings.Count(body, "\n"+metric+"{"); got != len(names) {
			t.Errorf("%s has %d series, want %d", metric, got, len(names))
		}
	}
}
