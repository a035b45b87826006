package integration

import (
	"maps"
	"net"
	"strings"
	"sync/atomic"
	"testing"
)

// startForgetfulGateway acts as a firewall. After a call of forget, the connections that are open pass nothing more.
func startForgetfulGateway(t *testing.T) (port int, forget func()) {
	port = freePort(t)
	var latest, forgotten atomic.Int64
	startGateway(t, port, func(n int, near net.Conn) bool {
		latest.Store(max(latest.Load(), int64(n)))
		far, err := new(net.Dialer).DialContext(t.Context(), "tcp", target{host: sharedServer.Host, port: sharedServer.Port}.address())
		if err != nil {
			return false
		}
		defer far.Close()
		pass := func(to, from net.Conn) {
			for buffer := make([]byte, 1<<16); ; {
				size, err := from.Read(buffer)
				if int64(n) <= forgotten.Load() {
					<-t.Context().Done()
					return
				}
				if _, failed := to.Write(buffer[:size]); err != nil || failed != nil {
					return
				}
			}
		}
		go func() {
			pass(far, near)
			far.Close()
		}()
		pass(near, far)
		return false
	})
	return port, func() { forgotten.Store(latest.Load()) }
}

// startSilent returns a pool whose backends have all gone silent, and as many clients.
func startSilent(t *testing.T, size int, settings table) (*pooler, []*client) {
	port, forget := startForgetfulGateway(t)
	maps.Copy(settings, table{"default_pool_size": size, "cancel_wait_timeout": 0.5, "server_budget": "off"})
	p := startPooler(t, config{"pooler": settings, "databases.app": {"port": port}})
	clients := make([]*client, size)
	for i := range clients {
		clients[i] = p.connect()
		clients[i].hold()
	}
	for _, c := range clients {
		c.exec("COMMIT")
	}
	forget()
	return p, clients
}

func TestSilentBackendsGiveUpTheirPlaces(t *testing.T) {
	each(t, map[string]func(*client){
		"query_timeout":        func(c *client) { c.dies("57014", "query_timeout") },
		"a client that leaves": (*client).vanish,
	}, func(t *testing.T, end func(*client)) {
		p, clients := startSilent(t, 2, table{"query_timeout": 2})
		for _, c := range clients {
			c.send(query("SELECT 1"))
		}
		p.awaitPools("sv_idle", 0)
		for _, c := range clients {
			end(c)
		}
		eventually(t, "silent backends", 0, func() int { return len(p.show("SERVERS", "database", "app")) })
		equal(t, "a new client's query", p.connect().value("SELECT 1"), "1")
	})
}

func TestOneCheckThatTimesOutRetiresAllSilentIdleBackends(t *testing.T) {
	t.Parallel()
	p, clients := startSilent(t, 12, table{"server_check_delay": 0, "server_connect_timeout": 2})
	equal(t, "the query", clients[0].value("SELECT 1"), "1")
	equal(t, "backends closed as silent", strings.Count(p.log(), "has stopped answering"), 12)
}

func TestASilenceAfterTheCommitEndsWithoutQueryTimeout(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"server_connect_timeout": 2}})
	c := p.connect()
	c.exec("BEGIN; SELECT set_config('app.a', 'pg_temp', false)")
	// The question about temporary objects waits for this lock.
	p.db.admin.exec("BEGIN; LOCK pg_depend")
	c.exec("COMMIT")
	c.dies("08006", "server_connect_timeout")
	p.db.admin.exec("ROLLBACK")
}
