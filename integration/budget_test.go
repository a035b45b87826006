package integration

import (
	"net"
	"strings"
	"sync/atomic"
	"testing"
)

func TestFourPoolsShareASmallServerAndItRefusesNobody(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 20)
	names := []string{"app", "b", "c", "d"}
	cfg := config{"pooler": {"default_pool_size": 10}}
	for _, name := range names {
		cfg["databases."+name] = nil
	}
	p := newPooler(db).start(cfg)
	var loads []*load
	for _, name := range names {
		loads = append(loads, p.in(name).startLoad(10))
	}
	for _, c := range loads {
		c.awaitProgress(5)
	}
	eventually(t, "each pool has its share of 13", true, func() bool {
		pools := p.showOne("BUDGET", "mode", "auto")["pools"]
		return strings.Count(pools, "=3")+strings.Count(pools, "=4") == 4
	})
	for column, want := range map[string]int{"ceiling": 20, "reserved": 3, "headroom": 2, "others": 1, "budget": 14, "ours": 14, "helpers": 1, "free": 0} {
		p.awaitBudget(column, want)
	}
	db.occupy(2) // the headroom is really there
	for _, c := range loads {
		c.stop()
	}
	equal(t, "refusals", db.refusals(), 0)
	contains(t, p.log(), "app 10 + b 10 + c 10 + d 10 = 40", "max_connections 20 - 3 reserved - 2 headroom - 1 held by others = 14")
}

func TestTwoAddressesOfOneServerShareItsBudget(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 16)
	p := newPooler(db).start(config{"databases.local": {"host": db.server.SocketDir}})
	first := p.startLoad(12)
	p.awaitBudget("free", 0)
	second := p.in("local").startLoad(12)
	second.awaitProgress(3)
	first.awaitProgress(3)
	p.awaitBudget("budget", 10)
	eventually(t, "the newer pool has half", true, func() bool { return db.backends("client_addr IS NULL") >= 4 })
	equal(t, "refusals", db.refusals(), 0)
}

func TestEachHostOfAListKeepsToItsOwnBudget(t *testing.T) {
	t.Parallel()
	small, large := smallServer(t, 10), smallServer(t, 20)
	p := newPooler(small).start(config{"pooler": {"default_pool_size": 30}, "databases.app": {
		"host": []string{loopback, loopback}, "port": []int{small.server.Port, large.server.Port},
	}})
	busy := p.startLoad(30)
	small.awaitBackends("true", 4)
	large.awaitBackends("true", 14)
	busy.awaitProgress(3)
	equal(t, "refusals", small.refusals()+large.refusals(), 0)
}

func TestTheBudgetFollowsWhatOthersTakeAndFree(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 12)
	p := newPooler(db).start(nil)
	busy := p.startLoad(8)
	db.awaitBackends("usename = 'app'", 6)
	var others []*client
	for left := 5; left >= 0; left-- {
		others = append(others, db.occupy(1)...)
		db.awaitBackends("usename = 'app'", left)
	}
	p.awaitLog("no connection left for the pooler")
	for _, c := range others {
		c.vanish()
	}
	db.awaitBackends("usename = 'app'", 6)
	busy.stop()
	equal(t, "refusals", db.refusals(), 0)
}

func TestAnUnprivilegedUserCountsOnlyWhatTakesAConnectionSlot(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 20)
	db.occupy(3)
	db.direct().as("postgres").with("replication", "database").connect()
	want := 4
	if db.server.Major >= 17 {
		want++
		leader := db.direct().as("postgres").connect()
		leader.exec("CREATE FUNCTION nap() RETURNS int PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); RETURN 1; END'")
		leader.exec("SET debug_parallel_query = on")
		leader.send(query("SELECT nap()"))
		eventually(t, "parallel workers", "1", func() string {
			return db.admin.value("SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'")
		})
	}
	p := newPooler(db).start(nil)
	c := p.connect()
	equal(t, "superuser", c.value("SHOW is_superuser"), "off")
	p.awaitBudget("others", want)
	db.occupy(1)
	p.awaitBudget("others", want+1)
}

func TestAServerWithRoomGetsNoExtraConnection(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 100)
	p := newPooler(db).start(config{"pooler": {"default_pool_size": 3}})
	p.startLoad(6).awaitProgress(5)
	equal(t, "backends", db.backends("true"), 3)
	equal(t, "warned", p.hasLogged("budget"), false)
}

func TestRoleAndDatabaseLimitsHoldTheirPools(t *testing.T) {
	each(t, map[string]string{
		"role":     "ALTER ROLE app CONNECTION LIMIT 6",
		"database": "ALTER DATABASE postgres CONNECTION LIMIT 7", // the test's superuser counts there
	}, func(t *testing.T, limit string) {
		db := smallServer(t, 100)
		db.admin.exec(limit)
		outsider := db.direct().connect()
		p := newPooler(db).start(config{"databases.second": nil})
		first, second := p.startLoad(8), p.in("second").startLoad(8)
		first.awaitProgress(3)
		second.awaitProgress(3)
		db.awaitBackends("true", 6)
		outsider.vanish()
		p.awaitBudget("ours", 6)
		equal(t, "refusals", db.refusals(), 0)
		// A superuser is exempt but counts, so from here on it may take a place that another login is on its way to.
		p.as("postgres").startLoad(8).awaitProgress(1)
		eventually(t, "the superuser's pool is exempt", true, func() bool {
			return strings.Contains(p.showOne("BUDGET", "mode", "auto")["pools"], "app/postgres=8")
		})
	})
}

func TestARefusalShrinksTheBudgetUntilThereIsRoomAgain(t *testing.T) {
	t.Parallel()
	var full atomic.Bool
	p := startBehindGateway(t, nil, func(_ int, conn net.Conn) bool {
		if full.Load() {
			refuseLogin(conn, "53300")
			return false
		}
		return true
	})
	holder, waiter := p.connect(), p.connect()
	holder.hold()
	full.Store(true)
	waiter.send(query("SELECT 42"))
	eventually(t, "the budget is about what was held", true, func() bool { return p.budget("budget") <= 2 })
	full.Store(false)
	waiter.succeeds()
	eventually(t, "the budget grows back", true, func() bool { return p.budget("budget") > 4 })
}

func TestListenGetsItsConnectionWhenClientsHoldTheWholeBudget(t *testing.T) {
	type server struct {
		maxConnections, backends int
		settings                 table
	}
	each(t, map[string]server{
		"with headroom":    {10, 3, nil},
		"without headroom": {8, 3, table{"server_budget_headroom": 0}},
		"a budget of one":  {7, 1, nil},
	}, func(t *testing.T, c server) {
		db := smallServer(t, c.maxConnections)
		p := newPooler(db).start(config{"pooler": c.settings})
		var listeners []*client
		for range c.backends {
			listeners = append(listeners, p.connect())
		}
		for _, l := range listeners {
			l.hold()
		}
		p.awaitBudget("free", 0)
		for _, l := range listeners {
			l.send(query("LISTEN news; COMMIT"))
		}
		for _, l := range listeners {
			l.succeeds()
		}
		p.connect().exec("NOTIFY news")
		for _, l := range listeners {
			equal(t, "channel", l.nextNotification().Channel, "news")
		}
		equal(t, "refusals", db.refusals(), 0)
	})
}

func TestANumberFixesTheBudgetAndOffLiftsIt(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"server_budget": 3, "default_pool_size": 5}})
	p.awaitLog("app 5 = 5")
	busy := p.startLoad(5)
	busy.awaitProgress(3)
	equal(t, "backends", p.db.backends("true"), 3)
	equal(t, "pools", p.showOne("BUDGET", "mode", "fixed")["pools"], "app/app=3")
	p.console().exec("SET server_budget = off")
	p.db.awaitBackends("true", 5)
	equal(t, "budget", p.budget("budget"), -1)
	p.console().exec("SET server_budget = 1")
	p.db.awaitBackends("true", 1)
	busy.stop()
}

func TestBehindAnotherPoolerThereIsNoBudgetAndOneWarning(t *testing.T) {
	t.Parallel()
	inner := startPooler(t, nil)
	outer := newPooler(inner.db).start(config{"databases.app": {"host": loopback, "port": inner.port, "dbname": "app"}})
	outer.startLoad(4).awaitProgress(2)
	equal(t, "budget", outer.budget("budget"), -1)
	equal(t, "warnings", strings.Count(outer.log(), "does not tell its connection limit"), 1)
}
