package integration

import (
	"fmt"
	"strconv"
	"testing"
)

// watched is the database "app" with a host watcher.
func watched(settings table) config {
	return config{"pooler": settings, "databases.app": {"target_session_attrs": "primary"}}
}

func TestOurOwnConnectionsLeaveAClientTheLastOne(t *testing.T) {
	type tight struct {
		maxConnections int
		sql            string
		cfg            config
	}
	const (
		roleOfOne     = "ALTER ROLE app CONNECTION LIMIT 1"
		databaseOfOne = "ALTER DATABASE postgres CONNECTION LIMIT 2" // The test's superuser counts there.
		hidden        = "; REVOKE ALL ON pg_roles FROM PUBLIC"
	)
	each(t, map[string]tight{
		"a fleet and a role's limit":         {30, roleOfOne, member(5)},
		"a fleet and a database's limit":     {30, databaseOfOne, member(5)},
		"a fleet and a hidden limit":         {30, roleOfOne + hidden, member(5)},
		"a fleet and one free connection":    {5, "", member(5)},
		"a fleet and a budget of one":        {30, "", config{"pooler": {"fleet": "shop", "server_budget": 1}}},
		"a watcher and a role's limit":       {30, roleOfOne, watched(nil)},
		"a watcher and a database's limit":   {30, databaseOfOne, watched(nil)},
		"a watcher and a hidden limit":       {30, roleOfOne + hidden, watched(nil)},
		"a watcher and no budget":            {30, roleOfOne, watched(table{"server_budget": "off"})},
		"a watcher and one free connection":  {5, "", watched(table{"server_budget_headroom": 0})},
		"both and a role's limit of two":     {30, "ALTER ROLE app CONNECTION LIMIT 2", watched(table{"fleet": "shop"})},
		"both and one connection for a user": {30, roleOfOne, watched(table{"fleet": "shop", "max_user_connections": 1, "max_db_connections": 1})},
	}, func(t *testing.T, c tight) {
		db := smallServer(t, c.maxConnections)
		db.admin.exec(c.sql)
		busy := newPooler(db).start(c.cfg).startLoad(2)
		busy.awaitProgress(15) // That is long enough for every helper to have tried.
		busy.stop()
	})
}

func TestEveryMemberOfAFleetIsServedUnderATightLimit(t *testing.T) {
	type tight struct {
		maxConnections, roleLimit, members int
	}
	each(t, map[string]tight{
		"one connection for two":           {30, 1, 2},
		"three for two":                    {30, 3, 2},
		"four for three":                   {30, 4, 3},
		"a server that the monitors fill":  {10, -1, 3},
		"a server with too few for leases": {7, -1, 3},
	}, func(t *testing.T, c tight) {
		db := smallServer(t, c.maxConnections)
		db.admin.exec("ALTER ROLE app CONNECTION LIMIT " + strconv.Itoa(c.roleLimit))
		var loads []*load
		for range c.members { // Each comes when those before it are busy.
			busy := newPooler(db).start(member(5)).startLoad(2)
			busy.awaitProgress(1)
			loads = append(loads, busy)
		}
		for _, busy := range loads {
			busy.awaitProgress(1)
		}
	})
}

func TestNoPoolStarvesInAFleetWithATinyBudget(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 10)
	cfg := member(5)
	cfg[`databases."*"`] = table{"dbname": "postgres"}
	var members []*pooler
	for range 3 {
		members = append(members, newPooler(db).start(cfg))
	}
	var loads []*load
	for i := range 9 {
		loads = append(loads, members[i%3].in(fmt.Sprint("tenant", i)).startLoad(1))
	}
	for _, busy := range loads {
		busy.awaitProgress(1)
	}
	equal(t, "refusals", db.refusals(), 0)
}

func TestTheWatchersOfManyDatabasesLeaveRoomForTheirPools(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 10)
	cfg := config{}
	for i := range 8 {
		cfg[fmt.Sprint("databases.tenant", i)] = table{"target_session_attrs": "primary"}
	}
	p := newPooler(db).start(cfg)
	p.in("tenant0").connect().exec("SELECT 1")
	var loads []*load
	for i := range 8 {
		loads = append(loads, p.in(fmt.Sprint("tenant", i)).startLoad(1))
	}
	for _, busy := range loads {
		busy.awaitProgress(1)
	}
	eventually(t, "the pools have half of the budget of 4", true, func() bool { return db.backends("application_name = ''") >= 2 })
	equal(t, "refusals", db.refusals(), 0)
}

func TestAMemberRejoinsItsFleetOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 30)
	db.admin.exec("ALTER ROLE app CONNECTION LIMIT 1")
	p := newPooler(db).start(member(5))
	busy := p.startLoad(2)
	p.awaitLog("staying outside the fleet")
	busy.awaitProgress(1)
	db.admin.exec("ALTER ROLE app CONNECTION LIMIT 10")
	p.awaitBudget("fleet_members", 1)
	busy.awaitProgress(1)
}

func TestRoomOnAStandbyDoesNotKeepAPoolFromAFullPrimary(t *testing.T) {
	t.Parallel()
	const databases = 10
	r := startReplicas(t)
	cfg := config{"pooler": {"server_budget": 7, "worker_threads": 4}}
	cfg["databases.reports"] = withSessionAttrs("standby", nil, r.primary.Port, r.standby.Port)["databases.app"]
	for i := range databases {
		cfg[fmt.Sprint("databases.tenant", i)] = withSessionAttrs("primary", nil, r.primary.Port, r.standby.Port)["databases.app"]
	}
	p := r.startPooler(cfg)
	equal(t, "the server of the reports", p.in("reports").connect().serverPort(), r.standby.Port)
	for i := range databases {
		equal(t, "a tenant's server", p.in(fmt.Sprint("tenant", i)).connect().serverPort(), r.primary.Port)
	}
}

func TestTheWarningOfPoolSizesAddsUpAHostListWhateverItsSessionAttrs(t *testing.T) {
	t.Parallel()
	cfg := watched(table{"server_budget": 30, "default_pool_size": 20})
	cfg["databases.reports"] = table{"target_session_attrs": "any"}
	startPooler(t, cfg).awaitLog("app 20 + reports 20 = 40")
}
