package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"pooler/internal/observe/stats"
)

type snapshots struct {
	overview stats.Overview
	pools    []stats.Pool
	usage    []stats.Usage
	pins     []stats.Pin
	budgets  []stats.Budget

	applications []stats.Application
	advice       []stats.Advice
	databases    []stats.Database
}

func (s *snapshots) Advice() []stats.Advice      { return s.advice }
func (s *snapshots) Databases() []stats.Database { return s.databases }

func (s *snapshots) Applications() []stats.Application { return s.applications }

func (*snapshots) Hosts() []stats.Host                { return nil }
func (*snapshots) PrimaryReads() []stats.PrimaryReads { return nil }
func (s *snapshots) Overview() stats.Overview         { return s.overview }
func (s *snapshots) Pools() []stats.Pool              { return s.pools }
func (s *snapshots) Usage() []stats.Usage             { return s.usage }
func (s *snapshots) Pins() []stats.Pin                { return s.pins }
func (s *snapshots) Budgets() []stats.Budget          { return s.budgets }

func labeling(limit int) *snapshots { return &snapshots{overview: stats.Overview{MaxLabeled: limit}} }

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
	source := labeling(100)
	handler := Handler(source, true)
	scrape(t, handler, "# TYPE go_goroutines gauge", "# TYPE process_cpu_seconds_total counter")

	source.pools = []stats.Pool{{
		Database: "app", User: "ann", ClientsWaiting: 3, ServersIdle: 4, CancelsActive: 5, MaxWait: 1500 * time.Millisecond,
	}}
	source.usage = []stats.Usage{{Database: "app", Totals: stats.Totals{Queries: 7, Sent: 8, QueryTime: 250e6}, PinnedTime: 2e9}}
	source.usage[0].QueryTimes = [stats.Buckets]uint64{0: 1, 3: 2, stats.Buckets - 1: 4}
	source.pins = []stats.Pin{{Database: "app", Age: time.Minute}, {Database: "app", Age: time.Second}}
	source.budgets = []stats.Budget{{Server: "db:5432", Allowed: 9, Helpers: 1, Pools: []stats.BudgetPool{{Demand: 12}}}}
	source.overview.Timeouts = map[string]uint64{"query_timeout": 6}
	body := scrape(t, handler,
		`pooler_pool_client_connections{database="app",state="waiting",user="ann"} 3`,
		`pooler_pool_server_connections{database="app",state="idle",user="ann"} 4`,
		`pooler_pool_cancel_requests{database="app",state="active",user="ann"} 5`,
		`pooler_pool_max_wait_seconds{database="app",user="ann"} 1.5`,
		`pooler_queries_total{database="app"} 7`,
		`pooler_sent_bytes_total{database="app"} 8`,
		`pooler_query_seconds_total{database="app"} 0.25`,
		`pooler_query_duration_seconds_bucket{database="app",le="0.0005"} 1`,
		`pooler_query_duration_seconds_bucket{database="app",le="120"} 3`,
		`pooler_query_duration_seconds_count{database="app"} 7`,
		`pooler_query_duration_seconds_sum{database="app"} 0.25`,
		`pooler_held_seconds_total{database="app",state="pinned"} 2`,
		`pooler_pinned_connections{database="app"} 2`,
		`pooler_pin_max_age_seconds{database="app"} 60`,
		`pooler_budget_allowed_connections{server="db:5432"} 9`,
		`pooler_budget_demand_connections{server="db:5432"} 13`,
		`pooler_timeouts_total{setting="query_timeout"} 6`,
		`pooler_client_errors_total{cause="protocol"} 0`,
	)
	if problems, err := promlint.New(strings.NewReader(body)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("breaks Prometheus conventions: %v %v", problems, err)
	}
}

func TestNoNameBreaksAScrapeOrHidesAnother(t *testing.T) {
	names := []string{"caf\xe9", "caf\xe8", `caf\xe9`, `"caf\xe9"`, "caf\uFFFD", "café", "a\nb\"}", "", "*"}
	source := labeling(100)
	for _, name := range names {
		source.pools = append(source.pools, stats.Pool{Database: name, User: name})
		source.usage = append(source.usage, stats.Usage{Database: name})
	}
	body := scrape(t, Handler(source, true), `pooler_queries_total{database="café"} 0`)
	for _, metric := range []string{"pooler_queries_total", "pooler_pool_max_wait_seconds"} {
		if got := strings.Count(body, "\n"+metric+"{"); got != len(names) {
			t.Errorf("%s has %d series, want %d", metric, got, len(names))
		}
	}
}

func (s *snapshots) add(database, user string, queries uint64) {
	s.pools = append(s.pools, stats.Pool{Database: database, User: user, ClientsWaiting: 1})
	if n := len(s.usage); n == 0 || s.usage[n-1].Database != database {
		s.usage = append(s.usage, stats.Usage{Database: database, Auto: database != "app", Totals: stats.Totals{Queries: queries, Received: queries}})
	}
}

func TestAThousandNamesMakeNoMoreSeriesThanTenAndLoseNoCount(t *testing.T) {
	series := func(names int) int {
		source := labeling(2)
		for i := range names {
			source.add(fmt.Sprint("db", i), "ann", 1)
		}
		for i := range names {
			source.add("app", fmt.Sprint("user", i), 5)
		}
		return strings.Count(scrape(t, Handler(source, true),
			`pooler_queries_total{database="app"} 5`,
			fmt.Sprintf(`pooler_queries_total{database="*"} %d`, names-2),
			fmt.Sprintf(`pooler_pool_client_connections{database="*",state="waiting",user="*"} %d`, names-2),
			fmt.Sprintf(`pooler_pool_client_connections{database="app",state="waiting",user="*"} %d`, names),
		), "\npooler_")
	}
	if few, many := series(10), series(1000); few != many {
		t.Errorf("%d series, then %d", few, many)
	}
}

func TestANameKeepsItsLabelAndTheRestNeverCountsDown(t *testing.T) {
	source := labeling(1)
	handler := Handler(source, true)
	source.add("m", "ann", 1)
	source.add("x", "ann", 10)
	scrape(t, handler, `pooler_queries_total{database="m"} 1`, `pooler_queries_total{database="*"} 10`)

	for _, step := range []struct{ queries, rest uint64 }{{3, 13}, {5, 15}, {2, 17}} { // at last, "a" has been made anew
		source.pools, source.usage = nil, nil
		source.add("a", "ann", step.queries)
		source.add("m", "ann", 1)
		scrape(t, handler, `pooler_queries_total{database="m"} 1`, fmt.Sprintf(`pooler_queries_total{database="*"} %d`, step.rest))
	}
}

func TestApplicationsHaveBoundedLabelsAndASumThatNeverFalls(t *testing.T) {
	source := labeling(1)
	used := func(name string, shed uint64) stats.Application {
		return stats.Application{Database: "shop", User: "web", Name: name, ApplicationTotals: stats.ApplicationTotals{BackendTime: float64(shed), Shed: shed}}
	}
	const rest = `pooler_application_shed_total{application="*",database="*",user="*"} `
	source.applications = []stats.Application{used("light", 1), used("heavy", 9), used("brief", 2)}
	handler := Handler(source, true)
	scrape(t, handler, `pooler_application_shed_total{application="heavy",database="shop",user="web"} 9`, rest+"3")
	source.applications = []stats.Application{used("light", 2), used("heavy", 9)}
	scrape(t, handler, rest+"4")

	source.applications[1].HasSection = true
	scrape(t, Handler(source, false), `pooler_application_shed_total{application="light",database="shop",user="web"} 2`, rest+"9")
}
