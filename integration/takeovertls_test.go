package integration

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const onlyRelays = "only relays TLS"

// startWithTLS returns a pooler that offers TLS, its configuration, and the way to it that uses TLS.
func startWithTLS(t *testing.T, settings table) (*pooler, config, target) {
	t.Helper()
	ca := newAuthority(t)
	all := table{"worker_threads": 4}
	maps.Copy(all, settings)
	cfg := config{"pooler": ca.clientTLS("allow", all)}
	p := startPooler(t, cfg)
	return p, cfg, p.over(ca.trusted())
}

// relayFor is takeOver for a process that is then left with nothing but its TLS relays.
func (p *pooler) relayFor(cfg config) *pooler {
	p.t.Helper()
	next := p.takeOver(cfg)
	p.awaitLog(onlyRelays)
	return next
}

func TestTenUpgradesUnderPgbenchWithTLSFailNoTransaction(t *testing.T) {
	each(t, map[string]string{"with io_uring": "auto", "without": "off"}, func(t *testing.T, ioURing string) {
		first, cfg, _ := startWithTLS(t, table{"default_pool_size": 4, "io_uring": ioURing})
		first.db.direct().tool("pgbench", "-i", "-q", "-I", "dtgp")
		stop := first.using("sslmode=require").startPgbench()
		first.db.awaitMoreHistory()
		p := first.relayFor(cfg)
		for range 9 {
			p.db.awaitMoreHistory()
			p = p.replace(cfg)
		}
		p.db.awaitMoreHistory()
		p.awaitClients(pgbenchClients)
		for _, client := range p.show("CLIENTS", "database", "app") {
			contains(t, client["tls"], "TLSv1.3")
		}
		assertPgbenchHadNoError(t, stop())
		equal(t, "the balances match the history", p.db.admin.value(`SELECT (SELECT sum(abalance) FROM pgbench_accounts)
			= (SELECT sum(delta) FROM pgbench_history)`), "t")
		equal(t, "the relay's exit status", first.awaitExit(), 0)
	})
}

func TestATLSClientKeepsItsStateAndItsRowThroughUpgrades(t *testing.T) {
	t.Parallel()
	first, cfg, secure := startWithTLS(t, table{"takeover_timeout": shortTimeout.Seconds()})
	c := secure.with("application_name", "secure").connect()
	c.exec("SET search_path = north; LISTEN news")
	c.batch(parse("named", "SELECT crates * $1 FROM depot"))
	before := first.showOne("CLIENTS", "application_name", "secure")
	request := query("SELECT 'whole'")
	c.send(request[:3])

	last := first.relayFor(cfg).replace(cfg)
	c.send(request[3:])
	equal(t, "a request that began before", c.succeeds().value(), "whole")
	equal(t, "the statement", c.batch(run("named", "2")).value(), "14")
	first.db.admin.exec("NOTIFY news, 'after'")
	equal(t, "the notification", c.nextNotification().Payload, "after")
	after := last.showOne("CLIENTS", "application_name", "secure")
	for _, column := range []string{"addr", "port", "local_addr", "local_port", "tls", "connect_time"} {
		equal(t, column, after[column], before[column])
	}
	first.db.closeGate()
	c.send(query(throughGate))
	first.db.awaitAtGate(1)
	c.cancel()
	equal(t, "a canceled query", c.ready(1).failure().Code, "57014")
}

func TestARelayKeepsNoSocketButItsClientsAndTheirPairs(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	t.Parallel()
	first, cfg, secure := startWithTLS(t, table{"fleet": "relays", "min_pool_size": 2, "http_addr": target{host: loopback, port: freePort(t)}.address()})
	c := secure.connect()
	c.exec("LISTEN news")
	first.console().exec("SHOW ADVICE")
	first.relayFor(cfg)
	eventually(t, "the relay's sockets", 2, func() (sockets int) {
		descriptors, err := filepath.Glob("/proc/" + first.pid() + "/fd/*")
		must(t, err)
		for _, descriptor := range descriptors {
			if to, _ := os.Readlink(descriptor); strings.HasPrefix(to, "socket:") {
				sockets++
			}
		}
		return sockets
	})
	c.exec("SELECT 1")
}

func TestLargeRequestsAndRepliesCrossARelayWhole(t *testing.T) {
	t.Parallel()
	first, cfg, secure := startWithTLS(t, nil)
	c := secure.connect()
	first.relayFor(cfg)
	text := strings.Repeat("0123456789abcdef", 1<<19)
	equal(t, "the echo is whole", c.value("SELECT '"+text+"'") == text, true)
	const requests = 2000
	for i := range requests {
		c.send(query("SELECT " + strconv.Itoa(i)))
	}
	for i := range requests {
		equal(t, "a pipelined reply", c.succeeds().value(), strconv.Itoa(i))
	}
}

func TestARelayEndsWithEitherSide(t *testing.T) {
	each(t, map[string]func(c *client, relay, next *pooler){
		"the client vanishes in a query": func(c *client, _, next *pooler) {
			next.db.closeGate()
			c.send(query(throughGate))
			next.db.awaitAtGate(1)
			c.vanish()
			next.db.awaitAtGate(0)
		},
		"the client leaves right after a write": func(c *client, _, next *pooler) {
			c.send(query("INSERT INTO events VALUES (1)"), terminate())
			c.vanish()
			eventually(c.t, "rows stored", "1", func() string { return next.db.admin.value(countEvents) })
		},
		"the new process drains": func(c *client, relay, next *pooler) {
			c.exec("BEGIN; SELECT 1")
			relay.signal(syscall.SIGTERM)
			relay.awaitLog("once every TLS client has left")
			next.mayExit = true
			next.console().exec("SHUTDOWN DRAIN")
			c.exec("COMMIT")
			c.dies("57P01", "shutting down")
		},
		"the new process dies, and the client does not read": func(c *client, _, next *pooler) {
			c.send(query("SELECT repeat('x', 1000) FROM generate_series(1, 1000000)"))
			next.db.awaitBackends("wait_event = 'ClientWrite'", 1)
			next.signal(syscall.SIGKILL)
			next.awaitExit()
		},
		"the relay is told to quit": func(c *client, relay, next *pooler) {
			relay.signal(syscall.SIGQUIT)
			c.untilClosed()
			next.awaitClients(0)
		},
	}, func(t *testing.T, end func(c *client, relay, next *pooler)) {
		first, cfg, secure := startWithTLS(t, nil)
		c := secure.connect()
		end(c, first, first.relayFor(cfg))
		equal(t, "the relay's exit status", first.awaitExit(), 0)
	})
}

func TestASigtermInTheDrainOfATakeoverSparesTheRelayedClients(t *testing.T) {
	t.Parallel()
	first, cfg, secure := startWithTLS(t, table{"takeover_timeout": shortTimeout.Seconds()})
	relayed, pinned := secure.connect(), first.pin("pinned", 7)
	pinned.hold()
	first.takeOver(cfg)
	first.awaitLog(drains)
	first.signal(syscall.SIGTERM)
	first.awaitLog("SIGTERM")
	pinned.exec("COMMIT")
	first.awaitLog(onlyRelays)
	relayed.exec("SELECT 1")
}
