package integration

import (
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
)

// tryQuery logs in and runs a query. It returns the message of the error that ends the connection, or "".
func (g target) tryQuery() string {
	g.t.Helper()
	c := g.beginLogin()
	defer c.vanish()
	c.send(query("SELECT 1"))
	for ready := 0; ready < 2; {
		r, err := c.read()
		must(g.t, err)
		switch r.kind {
		case 'E':
			return replies{r}.failure().Message
		case 'Z':
			ready++
		}
	}
	return ""
}

func downAfter(timeout time.Duration) table {
	return table{"server_down_timeout": timeout.Seconds(), "server_connect_timeout": 3600}
}

func TestServerDownTimeoutNamesTheServersFailure(t *testing.T) {
	type failure struct {
		fail    func(net.Conn)
		mention string
	}
	each(t, map[string]failure{
		"starting up": {func(conn net.Conn) { refuseLogin(conn, "57P03") }, "staged refusal"},
		"hanging up":  {func(net.Conn) {}, "log in to"},
		"silent":      {func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }, "does not answer"},
	}, func(t *testing.T, f failure) {
		var up atomic.Bool
		p := startBehindGateway(t, downAfter(shortTimeout), func(_ int, conn net.Conn) bool {
			if up.Load() {
				return true
			}
			f.fail(conn)
			return false
		})
		notEarly(t, func() { p.beginLogin().dies("08006", f.mention) })
		contains(t, p.tryQuery(), "server login has been failing", f.mention, "server_down_timeout")
		up.Store(true)
		eventually(t, "the error", "", p.tryQuery)
	})
}

func TestServerDownTimeoutAcrossARestart(t *testing.T) {
	t.Parallel()
	server, err := startServer()
	must(t, err)
	t.Cleanup(server.Stop)
	p := newPooler(newDatabase(t, server)).start(config{"pooler": downAfter(shortTimeout)})
	idle := p.connect()
	for range 2 {
		c := p.connect()
		must(t, server.Halt())
		p.awaitPools("sv_idle", 0)
		notEarly(t, func() {
			c.send(query("SELECT 1"))
			c.dies("08006", "connection refused")
		})
		p.beginLogin().dies("08006", "connection refused")
		must(t, server.Resume())
		equal(t, "the first client after the restart", p.tryQuery(), "")
	}
	idle.exec("SELECT 1")
}

func TestServerDownTimeoutReachesWaitersAtAReload(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"databases.app": {"port": freePort(t)}})
	c := p.beginLogin()
	p.awaitPools("cl_waiting", 1)
	p.console().exec("SET server_down_timeout = 0.1")
	c.dies("08006", "connection refused")
}

func TestAHostListIsDownOnlyWithoutASuitableHost(t *testing.T) {
	t.Parallel()
	r, dead := startReplicas(t), freePort(t)
	p := r.startPooler(withSessionAttrs("read-write", downAfter(shortTimeout), dead, r.primary.Port, r.standby.Port))
	equal(t, "with a primary", p.tryQuery(), "")
	must(t, r.primary.Halt())
	p.awaitPools("sv_idle", 0)
	contains(t, p.tryQuery(), "server_down_timeout", "is a standby", strconv.Itoa(dead))
	must(t, r.standby.Promote())
	eventually(t, "after the promotion", "", p.tryQuery)
}

func TestOnlyAnUnreachableServerIsDown(t *testing.T) {
	const timeout = time.Millisecond
	// The notice of query_wait_notify shows that a client has outlasted the timeout.
	settings := table{"server_down_timeout": timeout.Seconds(), "query_wait_notify": 1, "default_pool_size": 2}
	each(t, map[string]func(*pooler, *client) (end func()){
		"a pause": func(p *pooler, _ *client) func() {
			p.console().exec("PAUSE")
			return func() { p.console().exec("RESUME") }
		},
		"a busy pool": func(p *pooler, holder *client) func() {
			holder.hold()
			p.connect().hold()
			return func() { holder.exec("COMMIT") }
		},
		"a full server": func(p *pooler, holder *client) func() {
			holder.hold()
			p.db.admin.exec("ALTER DATABASE " + p.db.name + " CONNECTION LIMIT 1")
			return func() { holder.exec("COMMIT") }
		},
	}, func(t *testing.T, hinder func(*pooler, *client) func()) {
		p := startPooler(t, config{"pooler": settings})
		c := p.connect()
		end := hinder(p, p.connect())
		c.send(query("SELECT 42"))
		c.until('N')
		end()
		equal(t, "result", c.succeeds().value(), "42")
	})
}

func TestASlowLoginIsNotDown(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 50)
	p := newPooler(db).start(config{"pooler": downAfter(time.Millisecond)})
	// A backend takes this lock as it starts, when it has already declined TLS.
	db.admin.exec("BEGIN; LOCK pg_db_role_setting")
	c := p.beginLogin()
	eventually(t, "the login has waited for a second", true, func() bool {
		pools := p.show("POOLS", "user", "app")
		return len(pools) == 1 && pools[0]["maxwait"] != "0"
	})
	db.admin.exec("COMMIT")
	c.succeeds()
}
