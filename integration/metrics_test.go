package integration

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func metricsPage(t *testing.T, address string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	must(t, err)
	return string(page)
}

func awaitSample(t *testing.T, address, sample string) {
	t.Helper()
	eventually(t, sample, true, func() bool { return strings.Contains(metricsPage(t, address), "\n"+sample+"\n") })
}

func TestMetricsShowPoolGaugesAndCounters(t *testing.T) {
	t.Parallel()
	address := target{host: loopback, port: freePort(t)}.address()
	p := startPooler(t, config{"pooler": {"http_addr": address, "default_pool_size": 1}})
	await := func(sample string) { awaitSample(t, address, sample) }
	holder, waiter := p.connect(), p.connect()
	holder.hold()
	waiter.send(query("SELECT 1"))
	await(`pooler_pool_client_connections{database="app",state="waiting",user="app"} 1`)
	await(`pooler_pool_server_connections{database="app",state="active",user="app"} 1`)
	holder.exec("COMMIT")
	await(`pooler_pool_server_connections{database="app",state="idle",user="app"} 1`)
	await(`pooler_transactions_total{database="app"} 2`)
	await(`pooler_queries_total{database="app"} 3`)
}

func TestMetricsAreOffUnlessSet(t *testing.T) {
	t.Parallel()
	equal(t, "http_addr", startPooler(t, nil).showOne("CONFIG", "key", "http_addr")["value"], "")
}
