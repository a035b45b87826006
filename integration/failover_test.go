package integration

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

const isWatcher = "application_name = 'pooler watcher'"

func TestTargetSessionAttrsChoosesTheHosts(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	primary, standby := r.primary.Port, r.standby.Port
	for attrs, onPrimary := range map[string]int{"any": 2, "read-write": 4, "primary": 4, "read-only": 0, "standby": 0, "prefer-standby": 0} {
		for _, ports := range [][]int{{primary, standby}, {standby, primary}} {
			p := r.startPooler(withSessionAttrs(attrs, nil, ports...))
			p.holdBackends(4)
			got := [2]int{len(p.backendsAt(primary)), len(p.backendsAt(standby))}
			equal(t, attrs+": backends on the primary and the standby", got, [2]int{onPrimary, 4 - onPrimary})
		}
	}
}

func TestWithNoFittingHostClientsWaitAndAreToldWhy(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	for attrs, why := range map[string]string{"standby": "is not a standby", "read-only": "is not read-only", "primary": "is a standby", "read-write": "is a standby"} {
		port := r.primary.Port
		if why == "is a standby" {
			port = r.standby.Port
		}
		p := r.startPooler(withSessionAttrs(attrs, table{"query_wait_timeout": 1}, port))
		failure := p.beginLogin().untilClosed().failure()
		contains(t, failure.Message+failure.Detail, "query_wait_timeout", why, "target_session_attrs is "+attrs)
	}
}

func TestPreferStandbyUsesThePrimaryOnlyWhileItMust(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	p := r.startPooler(withSessionAttrs("prefer-standby", nil, r.primary.Port, r.standby.Port))
	c := p.connect()
	equal(t, "at first", c.serverPort(), r.standby.Port)
	must(t, r.standby.Halt())
	p.awaitPools("sv_idle", 0)
	equal(t, "with no standby", c.serverPort(), r.primary.Port)
	must(t, r.standby.Resume())
	eventually(t, "once it is back", r.standby.Port, c.serverPort)
}

// writers insert numbers, each once, and connect again after an error.
type writers struct {
	last         atomic.Int64
	acknowledged sync.Map // number to the port of the server that took it
	counts       map[int]*atomic.Int64
	stop         func()
}

func startWriters(p *pooler, n int, ports ...int) *writers {
	ctx, cancel := context.WithTimeout(p.t.Context(), 3*hangTimeout)
	var running sync.WaitGroup
	var stopped atomic.Bool
	w := &writers{counts: map[int]*atomic.Int64{}, stop: func() { stopped.Store(true); running.Wait(); cancel() }}
	for _, port := range ports {
		w.counts[port] = new(atomic.Int64)
	}
	p.t.Cleanup(w.stop)
	for range n {
		running.Go(func() {
			for !stopped.Load() && ctx.Err() == nil {
				if conn, err := pgconn.Connect(ctx, p.url("")); err == nil {
					for !stopped.Load() && w.write(ctx, conn) {
					}
					conn.Close(ctx)
				}
			}
		})
	}
	return w
}

func (w *writers) write(ctx context.Context, conn *pgconn.PgConn) bool {
	n := w.last.Add(1)
	results, err := conn.Exec(ctx, fmt.Sprintf("INSERT INTO events VALUES (%d) RETURNING inet_server_port()", n)).ReadAll()
	if err != nil {
		return false
	}
	port, _ := strconv.Atoi(string(results[0].Rows[0][0]))
	w.acknowledged.Store(n, port)
	w.counts[port].Add(1)
	return true
}

func (w *writers) awaitWrites(t *testing.T, port int) {
	t.Helper()
	goal := w.counts[port].Load() + 100
	eventually(t, fmt.Sprint("writes reach port ", port), true, func() bool { return w.counts[port].Load() >= goal })
}

func TestEveryAcknowledgedWriteSurvivesAPromotionOnce(t *testing.T) {
	each(t, map[string]func(replicas, *blackhole){
		"the old primary has stopped": func(r replicas, _ *blackhole) { must(r.t, r.primary.Halt()) },
		"the old primary still runs":  func(replicas, *blackhole) {},
		"the old primary is silent":   func(_ replicas, c *blackhole) { c.dropping.Store(true) },
	}, func(t *testing.T, fail func(replicas, *blackhole)) {
		r := startReplicas(t)
		link := startBlackhole(t, r.primary)
		// A commit is acknowledged only once it is replicated. After the promotion, the old primary's commits hang.
		p := r.startPooler(withSessionAttrs("read-write", table{"default_pool_size": 3, "server_connect_timeout": 3600}, link.port, r.standby.Port))
		p.db.admin.exec("ALTER SYSTEM SET synchronous_standby_names = '*'")
		p.db.admin.exec("SELECT pg_reload_conf()")
		eventually(t, "synchronous standbys", "1", func() string {
			return p.db.admin.value("SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync'")
		})
		w := startWriters(p, 6, r.primary.Port, r.standby.Port)
		w.awaitWrites(t, r.primary.Port)
		fail(r, link)
		must(t, r.standby.Promote())
		w.awaitWrites(t, r.standby.Port)
		w.stop()

		stored := map[string]int{}
		for _, event := range r.on(r.standby).admin.exec("SELECT n FROM events").rows() {
			stored[event["n"]]++
			equal(t, "copies of write "+event["n"], stored[event["n"]], 1)
		}
		for n := range w.acknowledged.Range {
			equal(t, fmt.Sprint("copies of acknowledged write ", n), stored[fmt.Sprint(n)], 1)
		}
		eventually(t, "backends of the old primary", 0, func() int { return len(p.backendsAt(link.port)) })
	})
}

func TestIdleAndQueuedClientsKeepTheirStateAndACutTransactionFails(t *testing.T) {
	each(t, map[string]string{"stopped": "57P01", "running": "08006"}, func(t *testing.T, code string) {
		r := startReplicas(t)
		p := r.startPooler(withSessionAttrs("primary", table{"default_pool_size": 1}, r.primary.Port, r.standby.Port))
		idle, queued, cut := p.connect(), p.connect(), p.connect()
		for _, c := range []*client{idle, queued} {
			c.exec("SET search_path = north; PREPARE crates AS SELECT crates + inet_server_port() FROM depot")
			c.batch(parse("s", "SELECT crates FROM depot"))
		}
		cut.exec("BEGIN; INSERT INTO events VALUES (1)")
		p.enqueue(queued, "EXECUTE crates", 1)
		if code == "57P01" {
			must(t, r.primary.Halt())
		}
		must(t, r.standby.Promote())

		cut.dies(code, "connection")
		want := strconv.Itoa(7 + r.standby.Port)
		equal(t, "the queued query", queued.succeeds().value(), want)
		equal(t, "the idle client's SQL statement", idle.value("EXECUTE crates"), want)
		equal(t, "its protocol statement", idle.batch(run("s")).value(), "7")
		equal(t, "rows of the cut transaction", idle.value("SELECT count(*) FROM public.events"), "0")
	})
}

func TestWritesNeverGoToASupersededPrimary(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	must(t, r.standby.Promote())
	p := r.startPooler(withSessionAttrs("read-write", nil, r.primary.Port, r.standby.Port))
	c := p.connect()
	equal(t, "the first query", c.serverPort(), r.standby.Port)
	must(t, r.standby.Halt())
	p.awaitPools("sv_idle", 0)
	p.enqueue(c, "SELECT inet_server_port()", 1)
	p.awaitLog("replaced by a promoted standby")
	must(t, r.standby.Resume())
	equal(t, "the query sent while the new primary was down", c.succeeds().value(), strconv.Itoa(r.standby.Port))
}

func TestBackendsOfAHostInTheWrongRoleAreRetiredWhenFree(t *testing.T) {
	type change struct {
		attrs string
		make  func(replicas)
	}
	each(t, map[string]change{
		"a primary turns read-only": {"read-write", func(r replicas) {
			r.on(r.primary).admin.query("ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
		}},
		"a standby is promoted": {"standby", func(r replicas) { must(r.t, r.standby.Promote()) }},
	}, func(t *testing.T, c change) {
		r := startReplicas(t)
		p := r.startPooler(withSessionAttrs(c.attrs, nil, r.primary.Port, r.standby.Port))
		busy := p.holdBackends(1)[0]
		port := p.connect().serverPort()
		c.make(r)
		eventually(t, "backends left", 1, func() int { return len(p.backendsAt(port)) })
		busy.exec("COMMIT")
		eventually(t, "backends left after the transaction", 0, func() int { return len(p.backendsAt(port)) })
	})
}

func TestOneUsersReadOnlyDefaultRetiresNobodyElse(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	p := r.startPooler(withSessionAttrs("read-write", nil, r.primary.Port))
	p.db.admin.exec("ALTER ROLE other SET default_transaction_read_only = on")
	p.as("other").beginLogin()
	p.awaitLog("is read-only")
	p.connect().exec("INSERT INTO events VALUES (1)")
}

func TestIdleBackendsOfASilentHostAreNotLent(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	link := startBlackhole(t, r.standby)
	p := r.startPooler(withSessionAttrs("prefer-standby", table{"default_pool_size": 1}, link.port, r.primary.Port))
	c := p.connect()
	equal(t, "at first", c.serverPort(), r.standby.Port)
	link.dropping.Store(true)
	p.awaitLog("the host has stopped answering")
	equal(t, "afterwards", c.serverPort(), r.primary.Port)
}

func TestAnAddressThatLeadsToAnotherServerIsLookedAtAgain(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	link := startBlackhole(t, r.standby)
	c := r.startPooler(withSessionAttrs("primary", nil, link.port)).beginLogin()
	r.on(r.standby).awaitBackends(isWatcher, 1)
	link.to.Store(r.primary)
	c.succeeds()
	equal(t, "the server", c.serverPort(), r.primary.Port)
}

func TestEditingTheListOrTheAttrsKeepsTheBackendsThatStillFit(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	p := r.startPooler(withSessionAttrs("primary", nil, r.primary.Port))
	c := p.connect()
	pid := c.backendPID()
	p.reload(withSessionAttrs("read-write", nil, freePort(t), r.standby.Port, r.primary.Port))
	r.on(r.standby).awaitBackends(isWatcher, 1)
	equal(t, "the backend", c.backendPID(), pid)
	p.reload(withSessionAttrs("standby", nil, r.standby.Port, r.primary.Port))
	equal(t, "the server after asking for a standby", c.serverPort(), r.standby.Port)
}

func TestHostsAreWatchedOnlyWhileTheirRoleMatters(t *testing.T) {
	t.Parallel()
	cfg := withSessionAttrs("primary", nil, sharedServer.Port)
	p := startPooler(t, cfg)
	c := p.connect()
	p.db.awaitBackends(isWatcher, 1)
	p.console().exec("PAUSE")
	p.db.awaitBackends("true", 0)
	p.console().exec("RESUME")
	c.exec("SELECT 1")
	p.db.awaitBackends(isWatcher, 1)
	p.reload(nil)
	p.db.awaitBackends(isWatcher, 0)
}
