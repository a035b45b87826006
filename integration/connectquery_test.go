package integration

import "testing"

const (
	connectQuery = "SET ROLE app; SET app.tenant = 'north'; SET lock_timeout = '3s'; SET timezone = 'Asia/Tokyo'"
	connectState = `SELECT concat_ws(' ', current_user, current_setting('app.tenant', true),
		current_setting('lock_timeout'), current_setting('timezone'))`
	connected = "app north 3s Asia/Tokyo"
)

// startWithConnectQuery starts a pooler with one backend, and logs its clients in as the user other.
func startWithConnectQuery(t *testing.T, settings table) *pooler {
	t.Helper()
	p := startPooler(t, config{"pooler": settings, "databases.app": {"connect_query": connectQuery, "pool_size": 1}})
	p.user = "other"
	return p
}

func resets() []string {
	return []string{"RESET ALL", "DISCARD ALL", "RESET ROLE", "RESET app.tenant", "RESET lock_timeout", "RESET timezone", "RESET SESSION AUTHORIZATION"}
}

func TestWhatConnectQuerySetsOutlastsEveryReset(t *testing.T) {
	each(t, map[string]table{
		"tracking":        nil,
		"always checking": checkAlways(),
		"no tracking":     {"track_session_state": false},
		"always reset":    {"track_session_state": false, "server_reset_query_always": true},
	}, func(t *testing.T, settings table) {
		p := startWithConnectQuery(t, settings)
		c, next := p.connect(), p.connect()
		equal(t, "the time zone reported at login", next.reported["TimeZone"], "Asia/Tokyo")
		backend := c.backendPID()
		for _, reset := range resets() {
			for protocol, send := range protocols() {
				for _, observer := range []*client{c, next} {
					equal(t, reset, send(c, reset).failure().Message, "")
					equal(t, protocol+" "+reset, observer.value(connectState), connected)
				}
			}
		}
		c.send(query("DISCARD ALL"), query("SET work_mem = '7MB'"))
		c.ready(2)
		equal(t, "after a pipelined DISCARD ALL", c.value(connectState), connected)
		equal(t, "the backend", next.backendPID(), backend)
	})
}

func TestEachSessionStartsWithWhatConnectQuerySets(t *testing.T) {
	each(t, map[string]string{"DISCARD ALL": "DISCARD ALL", "RESET ALL": "RESET ALL", "no reset query": ""}, func(t *testing.T, resetQuery string) {
		p := startWithConnectQuery(t, table{"pool_mode": "session", "server_reset_query": resetQuery})
		backends := map[string]bool{}
		for _, reset := range append(resets(), "SELECT 1") {
			c := p.connect()
			backends[c.backendPID()] = true
			equal(t, "ahead of "+reset, c.value(connectState), connected)
			c.exec(reset)
			c.send(terminate())
		}
		equal(t, "backends", len(backends), 1)
	})
}

func TestAClientsOwnSettingsWinOverConnectQuery(t *testing.T) {
	t.Parallel()
	p := startWithConnectQuery(t, nil)
	own, plain := p.with("lock_timeout", "5s").connect(), p.connect()
	own.exec("SET app.tenant = 'south'; SET ROLE other")
	for range 2 {
		equal(t, "another client", plain.value(connectState), connected)
		equal(t, "the client", own.value(connectState), "other south 5s Asia/Tokyo")
		p.reconnect()
	}
}

func TestConnectQueryRunsOnceForEachBackendAndFollowsAReload(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"databases.app": {"connect_query": "INSERT INTO events VALUES (1); SET lock_timeout = '3s'"}})
	c := p.connect()
	c.hold()
	p.connect().exec("SELECT 1")
	c.exec("COMMIT")
	equal(t, "runs", c.value(countEvents), "2")
	p.reload(config{"databases.app": {"connect_query": "SET work_mem = '7MB'"}})
	equal(t, "settings", c.value("SELECT current_setting('lock_timeout') || ' ' || current_setting('work_mem')"), "0 7MB")
}

func TestAFailingConnectQueryIsLoggedAndTheClientIsServed(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"databases.app": {"connect_query": "SELECT 1/0"}})
	p.connect().exec("SELECT 1")
	contains(t, p.log(), "connect_query failed", "division by zero")
}
