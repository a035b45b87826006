package integration

import (
	"fmt"
	"strings"
	"testing"

	"pooler/internal/testlab/pgtest"
)

// budgetOnly has a fleet and a watcher, and leaves the pooler's other SQL out.
func budgetOnly() config { return watched(table{"fleet": "shop", "track_session_state": false}) }

// expectCancelAcrossFleet needs both members' leases, their locks and the reading of those.
func expectCancelAcrossFleet(db *database, cfg config) (owner *pooler) {
	db.t.Helper()
	owner, wrong := newPooler(db).start(cfg), newPooler(db).start(cfg)
	c := owner.connect()
	c.exec("SET statement_timeout = 0; SET default_transaction_isolation = 'read committed'; BEGIN")
	c.send(query("SELECT pg_catalog.pg_sleep(60)"))
	db.awaitBackends("state = 'active' AND query LIKE '%pg_sleep(60)'", 1)
	wrong.cancel(c.key)
	contains(db.t, fmt.Sprint(c.ready(1)), "57014")
	return owner
}

func TestAFleetAndAWatcherWorkOnEachVersion(t *testing.T) {
	t.Parallel()
	pgtest.OnEachVersion(t, pgtest.Options{}, func(t *testing.T, server *pgtest.Server) {
		must(t, server.Exec("postgres", "CREATE ROLE app LOGIN"))
		db := &database{t: t, server: server, name: "postgres"}
		db.admin = db.direct().as("postgres").connect()
		owner := expectCancelAcrossFleet(db, budgetOnly())
		equal(t, "max_connections", owner.budget("ceiling"), 200)
		db.awaitBackends(isWatcher, 1)
		equal(t, "errors other than the cancel", strings.Count(server.Log(), "ERROR:"), 1)
	})
}

func TestAFleetAndAWatcherWorkOnAHardenedServer(t *testing.T) {
	each(t, map[string]string{
		"revoked views":      "REVOKE ALL ON pg_stat_activity, pg_locks, pg_settings FROM PUBLIC",
		"revoked set_config": "REVOKE ALL ON FUNCTION set_config(text, text, boolean) FROM PUBLIC",
		"shadows":            pgtest.ShadowCatalog + "; ALTER ROLE app SET search_path = " + pgtest.ShadowPath,
		"read-only":          "ALTER ROLE app SET default_transaction_read_only = on",
	}, func(t *testing.T, sql string) {
		db := smallServer(t, 30)
		db.admin.exec(sql)
		owner := expectCancelAcrossFleet(db, budgetOnly())
		equal(t, "warned", owner.hasLogged("refuses") || owner.hasLogged("hides"), false)
	})
}

func TestWhatTheServerRefusesIsLoggedAndClientsAreServed(t *testing.T) {
	each(t, map[string]string{
		"pg_roles":                    "pg_roles",
		"pg_database":                 "pg_database",
		"pg_stat_get_activity":        "FUNCTION pg_stat_get_activity(int)",
		"pg_postmaster_start_time":    "FUNCTION pg_postmaster_start_time()",
		"pg_lock_status":              "FUNCTION pg_lock_status()",
		"pg_try_advisory_lock_shared": "FUNCTION pg_try_advisory_lock_shared(int, int)",
		"pg_control_system":           "FUNCTION pg_control_system()",
	}, func(t *testing.T, object string) {
		db := smallServer(t, 30)
		db.admin.exec("REVOKE ALL ON " + object + " FROM PUBLIC")
		p := newPooler(db).start(budgetOnly())
		for range 3 {
			p.connect().exec("BEGIN")
		}
		_, name, _ := strings.Cut(t.Name(), "/")
		p.awaitLog(name)
		contains(t, p.log(), "permission denied")
	})
}

func TestAFleetWorksOnAStandbyWithASerializableDefault(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	standby := r.on(r.standby)
	must(t, r.primary.Exec("postgres", "ALTER ROLE app SET default_transaction_isolation = serializable"))
	eventually(t, "the standby has the default", "1", func() string { return standby.admin.value("SELECT count(*) FROM pg_db_role_setting") })
	cfg := budgetOnly()
	cfg["databases.app"] = table{"target_session_attrs": "standby"}
	p := newPooler(standby).start(cfg)
	p.connect()
	p.awaitBudget("fleet_members", 1)
	standby.awaitBackends(isWatcher, 1)
	p.awaitLog("host role")
	equal(t, "warned", p.hasLogged("refuses") || p.hasLogged("lost the fleet's lease"), false)
}

func TestARolesIdleTimeoutEndsNeitherTheLeaseNorTheWatcher(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 30)
	if db.server.Major < 14 {
		t.Skip("idle_session_timeout came with PostgreSQL 14")
	}
	db.admin.exec("ALTER ROLE app SET idle_session_timeout = '190ms'") // That is less than the pause between polls.
	p := newPooler(db).start(budgetOnly())
	p.startLoad(1)
	db.awaitBackends("application_name IN ('pooler budget', 'pooler watcher') AND state_change > backend_start + interval '2 s'", 2)
}

func TestAMemberWhoseMonitorFallsSilentTakesANewLease(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 30)
	link := startBlackhole(t, db.server)
	cfg := member(5)
	cfg["databases.app"] = table{"port": link.port}
	p := newPooler(db).start(cfg)
	p.connect().hold()
	link.dropping.Store(true)
	p.awaitLog("lost the fleet's lease")
	link.dropping.Store(false)
	p.awaitBudget("fleet_members", 1)
	equal(t, "result", p.connect().value("SELECT 42"), "42")
}
