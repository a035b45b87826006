package integration

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// recorder keeps what the pooler sends to the server, by round trip: a new one begins once the server has answered.
type recorder struct {
	mu       sync.Mutex
	trips    []string
	answered bool
}

type recordedWriter struct {
	*recorder
	out      io.Writer
	toServer bool
}

func (w recordedWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	if w.toServer && (w.answered || len(w.trips) == 0) {
		w.trips = append(w.trips, "")
	}
	if w.toServer {
		w.trips[len(w.trips)-1] += string(data)
	}
	w.answered = !w.toServer
	w.mu.Unlock()
	return w.out.Write(data)
}

// during returns the round trips of some work, without the catalog's checks, which come by the clock.
func (r *recorder) during(work func()) []string {
	r.mu.Lock()
	r.trips = nil
	r.mu.Unlock()
	work()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(r.trips, func(trip string) bool { return strings.Contains(trip, "txid_current_snapshot") })
}

func startRecorded(t *testing.T, settings table) (*pooler, *recorder) {
	r, port := new(recorder), freePort(t)
	startGateway(t, port, func(_ int, near net.Conn) bool {
		far, err := new(net.Dialer).DialContext(t.Context(), "tcp", target{host: sharedServer.Host, port: sharedServer.Port}.address())
		if err != nil {
			return false
		}
		defer far.Close()
		go func() {
			_, _ = io.Copy(recordedWriter{r, far, true}, near) // ends when either side closes
			far.Close()
		}()
		_, _ = io.Copy(recordedWriter{r, near, false}, far)
		return false
	})
	settings["default_pool_size"], settings["server_tls_sslmode"], settings["server_budget"] = 1, "disable", "off"
	return startPooler(t, config{"pooler": settings, "databases.app": {"port": port}}), r
}

func TestSettingsAndProbesCostNoRoundTrip(t *testing.T) {
	t.Parallel()
	p, r := startRecorded(t, table{})
	p.db.define("CREATE FUNCTION set_tenant(text) RETURNS text LANGUAGE sql AS $$SELECT set_config('app.tenant', $1, false)$$")
	a, b := p.with("application_name", "a").connect(), p.with("search_path", "north").connect()
	for protocol, send := range protocols() {
		turn := func() {
			for i, c := range []*client{a, b} {
				send(c, "SELECT public.set_tenant('"+protocol+strconv.Itoa(i)+"')")
			}
			for i, c := range []*client{a, b} {
				equal(t, "the tenant", send(c, "SHOW app.tenant").value(), protocol+strconv.Itoa(i))
			}
			for _, sql := range []string{"BEGIN", "SET app.b = 1", "COMMIT"} {
				send(a, sql)
			}
		}
		turn()
		equal(t, "round trips, "+protocol, len(r.during(turn)), 6)
	}
}

func TestASettingThatHasItsValueIsNotReplayed(t *testing.T) {
	t.Parallel()
	p, r := startRecorded(t, table{})
	plain := p.connect()
	zone := plain.value("SHOW TimeZone")
	clients := []*client{plain, p.with("client_encoding", "utf-8").with("DateStyle", "ISO").connect(), p.with("client_encoding", "UTF8").with("TimeZone", zone).connect()}
	turn := func() {
		for _, c := range clients {
			c.exec("SELECT 1")
		}
	}
	turn()
	turn()
	trips := r.during(turn)
	equal(t, "what is sent", strings.Join(trips, ""), string(bytes.Repeat(query("SELECT 1"), len(clients))))
	clients[2].exec("SET TimeZone = 'Asia/Tokyo'")
	equal(t, "a default that another client has changed", plain.value("SHOW TimeZone"), zone)
}

func TestAFailedReplayStopsTheRequestAndWhatFollows(t *testing.T) {
	each(t, map[string]message{
		"simple":   slices.Concat(query(countedRun), query(countedRun)),
		"extended": slices.Concat(oneShot(countedRun), syncMessage(), oneShot(countedRun), syncMessage()),
	}, func(t *testing.T, requests message) {
		p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
		p.db.define("CREATE TEXT SEARCH CONFIGURATION mine (COPY = english)")
		c := p.connect()
		c.exec("SET default_text_search_config = 'public.mine'")
		p.connect().exec("SELECT 1")
		p.db.admin.exec("DROP TEXT SEARCH CONFIGURATION mine")
		c.send(requests)
		c.dies("22023", "default_text_search_config")
		p.db.assertNothingRan()
	})
}

func TestClientsWithDifferentSettingsShareABatch(t *testing.T) {
	t.Parallel()
	const read = "SELECT concat(current_setting('app.tenant', true), current_setting('application_name'), current_setting('default_text_search_config'))"
	address := target{host: loopback, port: freePort(t)}.address()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1, "pipeline_depth": 16, "http_addr": address}})
	p.db.define("CREATE TEXT SEARCH CONFIGURATION mine (COPY = english)")
	holder := p.connect()
	clients := []*client{p.connect(), p.with("app.tenant", "1").connect(), p.connect(), p.with("default_text_search_config", "public.mine").connect(),
		p.with("application_name", "web").connect(), p.with("app.tenant", "2").connect(), p.connect()}
	want := make([]string, len(clients))
	for i, c := range clients {
		want[i] = c.value(read)
	}
	pipelined := func() int {
		n, err := strconv.Atoi(regexp.MustCompile(`pipelined_requests_total{database="app"} (\d+)`).FindStringSubmatch(metricsPage(t, address))[1])
		must(t, err)
		return n
	}
	turn := func(failing *client) {
		holder.hold()
		for i, c := range clients {
			p.enqueue(c, read, i+1)
		}
		holder.exec("COMMIT")
		for i, c := range clients {
			if c == failing {
				c.dies("22023", "default_text_search_config")
			} else {
				equal(t, fmt.Sprint("client ", i), c.succeeds().value(), want[i])
			}
		}
	}
	eventually(t, "all have shared one batch", len(clients), func() int {
		before := pipelined()
		turn(nil)
		return pipelined() - before
	})
	p.db.admin.exec("DROP TEXT SEARCH CONFIGURATION mine")
	turn(clients[3])
}
