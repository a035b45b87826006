package integration

import (
	"fmt"
	"net/http"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// observeAll returns a function that looks at everything that an operator or a probe can.
func observeAll(p *pooler, s site) func() {
	return func() {
		for _, path := range []string{"/", "/status.json", "/metrics", "/healthz", "/readyz"} {
			equal(p.t, path, s.code(path), http.StatusOK)
		}
		for _, view := range []string{"BUDGET", "ADVICE", "ACTIVITY", "HOSTS", "POOLS", "SERVERS", "STATEFUL"} {
			p.console().exec("SHOW " + view)
		}
	}
}

// tapped is cluster.routing through a tap.
func (c cluster) tapped(tp *tap, settings, database table) config {
	cfg := c.routing(settings, database)
	cfg["databases.app"]["port"] = []int{tp.before(c.primary), tp.before(c.standby), tp.before(c.second)}
	return cfg
}

func aloneAndInAFleet() map[string]string {
	return map[string]string{"alone": "", "in a fleet": "shop"}
}

func TestWithNoClientsNothingIsSentAndOurConnectionsCloseWithThePools(t *testing.T) {
	each(t, aloneAndInAFleet(), func(t *testing.T, fleet string) {
		c, tp, s := startCluster(t, ""), &tap{t: t}, newSite(t)
		cfg := c.tapped(tp, table{"fleet": fleet, "http_addr": s.address, "server_check_delay": 0}, nil)
		p := newPooler(c.db).start(cfg)
		observe := observeAll(p, s)
		p.reload(cfg)
		tp.awaitSilence(observe)
		equal(t, "bytes sent before the first client", tp.sent.Load(), 0)

		listener := p.connect()
		listener.exec("LISTEN news")
		p.awaitReadsAt(c.standby, c.second)
		listener.vanish()
		if open := tp.awaitSilence(observe); open < 6 {
			t.Fatalf("%d connections were open in the silence, and not a backend and a watcher at each host", open)
		}

		p.awaitReadsAt(c.standby, c.second)
		p.console().exec("SET server_idle_timeout = 0.1")
		tp.awaitNoConnections()
		sent := tp.sent.Load()
		tp.awaitSilence(observe)
		equal(t, "bytes sent since the last connection closed", tp.sent.Load(), sent)
		p.awaitReadsAt(c.standby, c.second)
	})
}

func TestAServerThatClosesItsConnectionsToSleepIsNotWokenByAView(t *testing.T) {
	each(t, aloneAndInAFleet(), func(t *testing.T, fleet string) {
		db, tp, s := smallServer(t, 30), &tap{t: t}, newSite(t)
		cfg := watched(table{"fleet": fleet, "http_addr": s.address})
		cfg["databases.app"]["port"] = tp.before(db.server)
		p := newPooler(db).start(cfg)
		p.connect().vanish()
		tp.awaitSilence()
		must(t, db.server.Restart())
		tp.awaitNoConnections()
		sent := tp.sent.Load()
		tp.awaitSilence(observeAll(p, s))
		equal(t, "bytes sent since the server closed its connections", tp.sent.Load(), sent)
		equal(t, "the next client's result", p.connect().value("SELECT 42"), "42")
	})
}

func TestABusyDatabaseKeepsNoOtherServerAwake(t *testing.T) {
	t.Parallel()
	db, tp := smallServer(t, 30), &tap{t: t}
	cfg := member(5)
	cfg["databases.quiet"] = table{"port": tp.before(smallServer(t, 30).server), "target_session_attrs": "primary"}
	p := newPooler(db).start(cfg)
	busy := p.startLoad(2)
	p.in("quiet").connect().vanish()
	tp.awaitSilence()
	tp.awaitNoConnections()
	busy.awaitProgress(1)
}

// The other database keeps the primary in use, and so the quiet one's backend open.
func TestAMemberLeavesAnIdleHostWhereItHasOnlyAWatcher(t *testing.T) {
	t.Parallel()
	r, tp := startReplicas(t), &tap{t: t}
	cfg := withSessionAttrs("primary", table{"fleet": "shop"}, r.primary.Port, tp.before(r.standby))
	cfg["databases.busy"] = table{"port": r.primary.Port}
	p := r.startPooler(cfg)
	p.in("busy").connect().exec("SELECT 1")
	p.connect().vanish()
	tp.awaitNoConnections()
	must(t, r.standby.Promote())
	equal(t, "the next client's server", p.connect().serverPort(), r.standby.Port)
}

func TestAnIdlePoolerStaysSilentThroughRoutineWork(t *testing.T) {
	each(t, aloneAndInAFleet(), func(t *testing.T, fleet string) {
		db, tp := newDatabase(t, sharedServer), &tap{t: t}
		cfg := watched(authQuerySettings(table{"fleet": fleet}))
		cfg["databases.app"]["port"] = tp.before(db.server)
		cfg[`databases."*"`] = cfg["databases.app"]
		p := newPooler(db).start(cfg)
		visit := func() {
			for _, name := range []string{"app", db.name} {
				equal(t, "the user", login(p.in(name).as("scram_user"), scramPassword), "scram_user")
			}
		}
		visit()
		tp.awaitSilence()
		p.signal(syscall.SIGUSR1) // This is PAUSE.
		tp.awaitNoConnections()
		sent := tp.sent.Load()
		p.signal(syscall.SIGUSR2)
		p.signal(syscall.SIGHUP)
		tp.awaitSilence()
		p = p.replace(cfg)
		tp.awaitSilence()
		equal(t, "bytes sent since the pause", tp.sent.Load(), sent)
		visit()
	})
}

func TestMinPoolSizeKeepsTheLeaseAndTheWatchers(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 30)
	cfg := watched(table{"fleet": "shop", "min_pool_size": 1})
	cfg["databases.app"]["user"] = "app"
	newPooler(db).start(cfg)
	db.awaitBackends("application_name IN ('pooler budget', 'pooler watcher') AND state_change > backend_start + interval '3 s'", 2)
}

func TestAnIdlePoolerKeepsOnlyTheHalfOfABudgetThatNeedsNoMonitor(t *testing.T) {
	t.Parallel()
	db, tp := smallServer(t, 20), &tap{t: t} // 20 - 3 reserved - 2 headroom - 1 other = 14
	p := newPooler(db).start(config{"databases.app": {"port": tp.before(db.server)}})
	busy := p.startLoad(20)
	p.awaitBudget("ours", 14)
	busy.stop()
	tp.awaitSilence()
	if n := db.backends("true"); n != 6 && n != 7 { // The monitor may have counted until the last backend had gone.
		t.Fatalf("%d connections are left, and not half of 14", n)
	}
	equal(t, "the budget shown", p.budget("budget"), 14)
	p.startLoad(20)
	p.awaitBudget("ours", 14)
	equal(t, "refusals", db.refusals(), 0)
}

func TestAMemberWithNoClientsLeavesItsRoomToOthersAndWakesWithinTheBudget(t *testing.T) {
	each(t, map[string]int{"it had few backends": 1, "it had all": 20}, func(t *testing.T, clients int) {
		db := smallServer(t, 24) // 24 - 3 reserved - 1 other = 20, so the server refuses whatever exceeds the budget.
		cfg := member(20)
		cfg["pooler"]["server_budget"] = 20
		sleeper, other := newPooler(db).start(cfg), newPooler(db).start(cfg)
		first := sleeper.startLoad(clients)
		sleeper.awaitBudget("ours", min(1+clients, 16))
		first.stop()
		eventually(t, "the sleeper polls", 0, func() int { return db.backends(budgetMonitor + " AND state_change > now() - interval '1 s'") })

		busy := other.startLoad(20)
		other.awaitBudget("ours", 16)
		equal(t, "the sleeper's connections", sleeper.budget("ours"), 0)
		sleeper.startLoad(20).awaitProgress(1)
		sleeper.awaitBudget("ours", 8)
		busy.awaitProgress(1)
		equal(t, "refusals", db.refusals(), 0)
	})
}

func TestAMemberThatRestsHoldsALeaseForItsConnectionsAlone(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 40)
	sleeper := newPooler(db).start(member(20))
	c := sleeper.connect()
	pid := c.backendPID()
	c.vanish()
	const lease = "SELECT max(objid::int8) FROM pg_locks WHERE locktype = 'advisory' AND classid::int8 % 8 = 0"
	eventually(t, "the lease, for a monitor and a backend", "2", func() string { return db.admin.value(lease) })
	equal(t, "the next client's backend", sleeper.connect().backendPID(), pid)
	sleeper.holdBackends(5)
}

func TestAMemberThatHasHadNoClientPassesOnACancelRequestAndLeaves(t *testing.T) {
	t.Parallel()
	db, tp := smallServer(t, 30), &tap{t: t}
	cfg := member(5)
	cfg["databases.app"] = table{"port": tp.before(db.server)}
	owner, wrong := newPooler(db).start(member(5)), newPooler(db).start(cfg)
	db.closeGate()
	c := owner.connect()
	for range 2 {
		c.send(query(throughGate))
		db.awaitAtGate(1)
		wrong.cancel(c.key)
		contains(t, fmt.Sprint(c.ready(1)), "57014")
		tp.awaitNoConnections()
	}
}

func TestTheFirstClientAfterAFailoverThatNobodySawGetsTheNewPrimary(t *testing.T) {
	type sleep struct {
		fleet string
		// meanwhile runs before the promotion.
		meanwhile func(*pooler, replicas, *tap)
	}
	closeAll := func(p *pooler, _ replicas, tp *tap) {
		p.console().exec("RECONNECT")
		tp.awaitNoConnections()
	}
	each(t, map[string]sleep{
		"with idle backends":            {"", func(*pooler, replicas, *tap) {}},
		"with idle backends in a fleet": {"shop", func(*pooler, replicas, *tap) {}},
		"with none":                     {"", closeAll},
		"with none in a fleet":          {"shop", closeAll},
		"with a watcher to replace": {"", func(p *pooler, r replicas, tp *tap) {
			must(p.t, r.standby.Restart())
			tp.loginDelay.Store(int64(time.Second))
		}},
	}, func(t *testing.T, c sleep) {
		r, tp := startReplicas(t), &tap{t: t}
		p := r.startPooler(withSessionAttrs("primary", table{"fleet": c.fleet}, tp.before(r.primary), tp.before(r.standby)))
		for _, holder := range p.holdBackends(3) {
			equal(t, "the server at first", holder.serverPort(), r.primary.Port)
			holder.exec("COMMIT")
			holder.vanish()
		}
		tp.awaitSilence()
		c.meanwhile(p, r, tp)
		must(t, r.standby.Promote()) // The old primary goes on, and would take writes.
		clients := []*client{p.beginLogin(), p.beginLogin(), p.beginLogin()}
		for _, first := range clients {
			first.send(query("INSERT INTO events VALUES (1) RETURNING inet_server_port()"))
		}
		for _, first := range clients {
			first.succeeds()
			equal(t, "the server of the write", first.succeeds().value(), strconv.Itoa(r.standby.Port))
		}
	})
}

func TestTheFirstReadAfterASleepIsAsFreshAsItAsks(t *testing.T) {
	each(t, map[string]string{"strong": "strong", "session": "session", "eventual": "eventual"}, func(t *testing.T, consistency string) {
		c, tp := startCluster(t, ""), &tap{t: t}
		p := newPooler(c.db).start(c.tapped(tp, nil, table{"read_consistency": consistency, "max_replica_lag": 2, "replica_wait": 0.2}))
		p.awaitReadsAt(c.standby, c.second)
		tp.awaitSilence()
		c.pauseReplay()
		c.db.admin.exec("UPDATE counters SET n = 1")
		tp.awaitSilence() // This is longer than the lag that is allowed.
		reader := p.connect()
		for range 200 {
			equal(t, "the value read", reader.value("SELECT n FROM counters WHERE id = 0"), "1")
		}
		c.resumeReplay()
		p.awaitReadsAt(c.standby, c.second)
	})
}

func TestAFunctionThatChangedDuringASleepLeavesNoStateToOthers(t *testing.T) {
	t.Parallel()
	db, tp := newDatabase(t, sharedServer), &tap{t: t}
	db.define(plpgsql("work()", "NULL"))
	p := newPooler(db).start(config{"pooler": {"default_pool_size": 1}, "databases.app": {"port": tp.before(db.server)}})
	before := p.connect()
	before.exec("SELECT work()")
	before.vanish()
	tp.awaitSilence()
	db.define(plpgsql("work()", "SET app.tenant = 'a'"))
	first, second := p.connect(), p.connect()
	first.exec("SELECT work()")
	const tenant = "SELECT 'is ' || coalesce(current_setting('app.tenant', true), '')"
	equal(t, "the other client's tenant", second.value(tenant), "is ")
	equal(t, "the caller's tenant", first.value(tenant), "is a")
}

// The standby has the backend of one database, and the watchers of all.
func TestARestCostsNoDatabaseTheWatcherThatSeesAFailover(t *testing.T) {
	each(t, map[string]table{
		"in a fleet":          {"fleet": "shop"},
		"with a small budget": {"server_budget_headroom": 185}, // Twelve are left, of which watchers may have six.
	}, func(t *testing.T, settings table) {
		r, tp := startReplicas(t), &tap{t: t}
		ports := []int{tp.before(r.primary), tp.before(r.standby)}
		cfg := config{"pooler": settings}
		roles := map[string]string{"app": "primary", "billing": "primary", "mail": "primary", "reports": "standby"}
		for name, role := range roles {
			cfg["databases."+name] = withSessionAttrs(role, nil, ports...)["databases.app"]
		}
		p := r.startPooler(cfg)
		var before []*client
		for name := range roles {
			before = append(before, p.in(name).connect())
		}
		for _, c := range before {
			c.vanish()
		}
		tp.awaitSilence()
		must(t, r.standby.Promote())
		var clients []*client
		for _, name := range []string{"app", "billing", "mail"} {
			first := p.in(name).beginLogin()
			first.send(query("INSERT INTO events VALUES (1) RETURNING inet_server_port()"))
			clients = append(clients, first)
		}
		for _, first := range clients {
			first.succeeds()
			equal(t, "the server of the write", first.succeeds().value(), strconv.Itoa(r.standby.Port))
		}
	})
}

func TestClientsThatComeTogetherAfterASleepAllGetTheRolesNewDefaults(t *testing.T) {
	each(t, map[string]string{"transaction": "transaction", "session": "session"}, func(t *testing.T, mode string) {
		db, tp := smallServer(t, 30), &tap{t: t}
		p := newPooler(db).start(config{"pooler": {"pool_mode": mode}, "databases.app": {"port": tp.before(db.server)}})
		for _, holder := range p.holdBackends(8) {
			holder.exec("COMMIT")
			holder.vanish()
		}
		tp.awaitSilence()
		db.admin.exec("ALTER ROLE app SET search_path = north")
		// The lock lets every login take a backend before the first check has its answer.
		db.admin.exec("BEGIN; LOCK pg_db_role_setting")
		var clients []*client
		for range 8 {
			first := p.beginLogin()
			first.send(query("SHOW search_path"))
			clients = append(clients, first)
		}
		eventually(t, "checks that wait", "8", func() string { return db.admin.value("SELECT count(*) FROM pg_locks WHERE NOT granted") })
		db.admin.exec("COMMIT")
		for _, first := range clients {
			first.succeeds()
			equal(t, "search_path", first.succeeds().value(), "north")
		}
	})
}
