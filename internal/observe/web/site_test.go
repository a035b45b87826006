package web

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"pooler/internal/observe/stats"
)

// fakePooler has one console user, ann, and one client, whose every name starts with "secret".
type fakePooler struct {
	leaving       bool
	pools         []stats.Pool
	histories     []stats.PoolHistory
	databases     []stats.Database
	advice        []stats.Advice
	holders       []stats.Holder
	hosts         []stats.Host
	checks, reads int
}

func (f *fakePooler) Hosts() []stats.Host          { return f.hosts }
func (f *fakePooler) Leaving() bool                { return f.leaving }
func (f *fakePooler) State() stats.RunState        { return stats.Running }
func (f *fakePooler) Databases() []stats.Database  { return f.databases }
func (f *fakePooler) Pools() []stats.Pool          { f.reads++; return f.pools }
func (f *fakePooler) History() []stats.PoolHistory { return f.histories }
func (f *fakePooler) Advice() []stats.Advice {
	if f.advice != nil {
		return f.advice
	}
	return []stats.Advice{{Severity: stats.Failing, Names: "secret-app"}}
}

func (f *fakePooler) Budgets() []stats.Budget {
	return []stats.Budget{{Server: "db:5432", Allowed: 78}}
}

func (f *fakePooler) Holders() []stats.Holder {
	if f.holders != nil {
		return f.holders
	}
	return []stats.Holder{{User: "secret-user", ApplicationName: "secret-app", Addr: "secret-addr", Active: 1}}
}

func (f *fakePooler) Applications() []stats.Application {
	return []stats.Application{{Name: "secret-app"}}
}

func (f *fakePooler) Pins() []stats.Pin {
	return []stats.Pin{{ApplicationName: "secret-app", Statement: "secret-sql", Remote: &net.UnixAddr{}}}
}

func (f *fakePooler) Queries() []stats.Query {
	return []stats.Query{{Database: "shop", Fingerprint: 1<<63 + 1, Statement: "secret-sql", Calls: 3, P99: time.Second}}
}

func (f *fakePooler) IsConsoleUser(_ context.Context, user, password string, _ netip.Addr) bool {
	f.checks++
	return user == "ann" && password == "pencil"
}

func (f *fakePooler) site() http.Handler {
	metrics := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "up 1\n") })
	return Handler(f, Metrics{metrics, metrics}, "1.2.3", zap.NewNop())
}

// visitor makes requests, through no socket.
type visitor struct{ from, host, header, password string }

func remoteVisitor() visitor { return visitor{from: "192.0.2.1:1", host: "pooler.example"} }

func (v visitor) knowing(password string) visitor { v.password = password; return v }

func (v visitor) ask(site http.Handler, method, path string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.RemoteAddr, request.Host = v.from, v.host
	if v.header != "" {
		request.Header.Set(v.header, "127.0.0.1")
	}
	if v.password != "" {
		request.SetBasicAuth("ann", v.password)
	}
	site.ServeHTTP(answer, request)
	return answer
}

func (v visitor) get(site http.Handler, path string) *httptest.ResponseRecorder {
	return v.ask(site, http.MethodGet, path)
}

func decode[Body any](t *testing.T, answer *httptest.ResponseRecorder) (body Body) {
	t.Helper()
	if err := json.NewDecoder(answer.Body).Decode(&body); err != nil {
		t.Fatal(err)
	}
	return body
}

// statusOf is what the console user sees.
func statusOf(t *testing.T, site http.Handler, parameters string) status {
	t.Helper()
	return decode[status](t, remoteVisitor().knowing("pencil").get(site, "/status.json"+parameters))
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestOnlyReadinessFailsDuringAShutdown(t *testing.T) {
	pooler := &fakePooler{}
	site := pooler.site()
	equal(t, "/readyz while running", remoteVisitor().get(site, "/readyz").Code, http.StatusOK)
	pooler.leaving = true
	equal(t, "/readyz", remoteVisitor().get(site, "/readyz").Code, http.StatusServiceUnavailable)
	equal(t, "/healthz", remoteVisitor().get(site, "/healthz").Code, http.StatusOK)
	equal(t, "/metrics", remoteVisitor().get(site, "/metrics").Body.String(), "up 1\n")
	equal(t, "state", statusOf(t, site, "").State, "stopping")
}

func TestEveryRouteIsReadOnly(t *testing.T) {
	site := new(fakePooler).site()
	for _, path := range []string{"/", "/status.json", "/pools.json", "/login", "/healthz", "/readyz", "/metrics", "/assets/page.js"} {
		equal(t, "POST "+path, remoteVisitor().ask(site, http.MethodPost, path).Code, http.StatusMethodNotAllowed)
	}
	equal(t, "an unknown path", remoteVisitor().get(site, "/nothing").Code, http.StatusNotFound)
}

func TestThePageNeedsOnlyWhatIsEmbedded(t *testing.T) {
	site := new(fakePooler).site()
	page := remoteVisitor().get(site, "/")
	equal(t, "policy", strings.HasPrefix(page.Header().Get("Content-Security-Policy"), "default-src 'none';"), true)
	links := regexp.MustCompile(`(?:src|href)="([^"]*)"`).FindAllStringSubmatch(page.Body.String(), -1)
	equal(t, "has links", len(links) > 0, true)
	for _, link := range links {
		equal(t, link[1], remoteVisitor().get(site, "/"+link[1]).Code, http.StatusOK)
	}
	equal(t, "uPlot's licence", strings.Contains(remoteVisitor().get(site, "/assets/uplot/LICENSE").Body.String(), "MIT"), true)
}

func TestAThousandPoolsAreCutToThoseWithWaitersOrMostClients(t *testing.T) {
	pooler := &fakePooler{pools: []stats.Pool{{Database: consoleName, ClientsActive: 5000}}}
	for i := range 1000 {
		pooler.pools = append(pooler.pools, stats.Pool{Database: fmt.Sprint(i), ClientsActive: i})
	}
	pooler.pools[1+7].ClientsWaiting = 1
	pools := statusOf(t, pooler.site(), "").Pools
	equal(t, "total and rows", []int{pools.Total, len(pools.Rows)}, []int{1000, maxRows})
	equal(t, "the first two", []string{pools.Rows[0].Database, pools.Rows[1].Database}, []string{"7", "999"})
}

func TestPlotsAddPoolsUpOrShowTheChosenOne(t *testing.T) {
	end := time.Unix(100, 0)
	site := (&fakePooler{
		pools: []stats.Pool{{Database: "caf\xe9"}, {Database: "b"}},
		histories: []stats.PoolHistory{
			{Database: "caf\xe9", End: end, Samples: []stats.Sample{{Rate: 10, Wait: 4, Waiters: 2, Backends: 1}}},
			{Database: "b", End: end, Samples: []stats.Sample{{}, {Wait: 3}, {Rate: 30, Backends: 2}}},
		},
	}).site()
	all := statusOf(t, site, "?pool=gone")
	equal(t, "all pools", all.History, history{
		Times: []int64{98, 99, 100}, Rate: []float32{0, 0, 40}, Wait: []float32{0, 3, 1}, Busy: []float32{0, 0, 3}, Waiting: []float32{0, 0, 2},
	})
	id := all.Pools.Rows[0].ID
	equal(t, "one pool", statusOf(t, site, "?pool="+id).History, history{
		Pool: id, Times: []int64{100}, Rate: []float32{10}, Wait: []float32{4}, Busy: []float32{1}, Waiting: []float32{2},
	})
}
