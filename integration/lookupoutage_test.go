package integration

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// lookupFunction is the manual's set-up, for a lookup user that is no superuser.
const lookupFunction = `
	CREATE ROLE pooler_auth LOGIN;
	CREATE SCHEMA pooler;
	CREATE FUNCTION pooler.lookup(wanted text) RETURNS TABLE (username name, secret text)
	LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
		SELECT rolname, CASE WHEN rolvaliduntil < now() THEN NULL ELSE rolpassword END
		FROM pg_authid WHERE rolname = wanted AND rolcanlogin AND NOT rolsuper
	$$;
	GRANT USAGE ON SCHEMA pooler TO pooler_auth;
	CREATE ROLE ann LOGIN PASSWORD 's3cret';
	CREATE ROLE bob LOGIN PASSWORD 's3cret'`

// startLookups offers the primary as "app", where users are looked up, and the standby as "reports".
func (r replicas) startLookups(more table, app table) *pooler {
	r.t.Helper()
	p := newPooler(r.on(r.primary))
	p.db.admin.exec(lookupFunction)
	r.awaitReplay()
	p.write(authFile, defaultUsers+userLine("pooler_auth", ""))
	settings := authQuerySettings(more)
	settings["auth_user"], settings["auth_dbname"], settings["auth_query"] = "pooler_auth", "app", "SELECT * FROM pooler.lookup($1)"
	return p.startWithConsole(config{"pooler": settings, "databases.app": app, "databases.reports": {"port": r.standby.Port}})
}

func (r replicas) awaitReplay() {
	r.t.Helper()
	position, standby := r.on(r.primary).admin.value("SELECT pg_current_wal_lsn()"), r.on(r.standby).admin
	eventually(r.t, "the standby has caught up", "t", func() string { return standby.value("SELECT pg_last_wal_replay_lsn() >= '" + position + "'") })
}

func TestAStreamOfLoginsRidesOutARestartOfThePrimary(t *testing.T) {
	t.Parallel()
	const downtime, interval = 4 * time.Second, 100 * time.Millisecond
	r := startReplicas(t)
	p := r.startLookups(nil, nil)
	equal(t, "before", login(p.as("ann"), "s3cret"), "ann")

	var logins sync.WaitGroup
	var total, failed atomic.Int64
	stream := func(length time.Duration) {
		for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(interval) {
			for _, database := range []string{"app", "reports"} {
				logins.Go(func() {
					total.Add(1)
					if _, err := driverValue(p.as("ann").in(database), "s3cret", "SELECT 1"); err != nil {
						failed.Add(1)
						t.Errorf("a login to %s: %v", database, err)
					}
				})
			}
		}
	}
	stream(time.Second)
	logins.Wait() // A shutdown would cut the queries that are running.
	must(t, r.primary.Halt())
	stream(downtime)
	logins.Go(func() {
		if err := r.primary.Resume(); err != nil {
			t.Error(err)
		}
	})
	stream(2 * time.Second)
	logins.Wait()
	t.Logf("%d of %d logins failed", failed.Load(), total.Load())
}

func TestAStandbyAnswersAuthQueryWhileThePrimaryIsDown(t *testing.T) {
	each(t, map[string]bool{"the client's host": false, "a listed host": true}, func(t *testing.T, listed bool) {
		r := startReplicas(t)
		var p *pooler
		if listed {
			p = r.startLookups(table{"server_down_timeout": 1}, withSessionAttrs("primary", nil, r.primary.Port, r.standby.Port)["databases.app"])
		} else {
			p = r.startLookups(nil, nil)
			equal(t, "before", login(p.as("bob"), "s3cret"), "bob")
		}
		must(t, r.primary.Halt())
		for range 2 {
			equal(t, "the right password", login(p.as("bob").in("reports"), "s3cret"), "bob")
			equal(t, "a wrong password", login(p.as("bob").in("reports"), "guess"), "28P01")
		}
	})
}

func TestAStandbyThatLacksANewPasswordAdmitsNobody(t *testing.T) {
	each(t, map[string]bool{"not received": false, "not replayed": true}, func(t *testing.T, received bool) {
		r := startReplicas(t)
		p := r.startLookups(table{"query_wait_timeout": 2}, withSessionAttrs("primary", nil, r.primary.Port, r.standby.Port)["databases.app"])
		reports, standby := p.as("ann").in("reports"), r.on(r.standby).admin
		equal(t, "before", login(reports, "s3cret"), "ann")
		if received {
			standby.exec("SELECT pg_wal_replay_pause()")
			eventually(t, "replay", "paused", func() string { return standby.value("SELECT pg_get_wal_replay_pause_state()") })
			p.db.setPassword("ann", renewedPassword)
		} else {
			standby.exec("ALTER SYSTEM SET primary_conninfo = ''")
			standby.exec("SELECT pg_reload_conf()")
			eventually(t, "WAL receivers", "0", func() string { return standby.value("SELECT count(*) FROM pg_stat_wal_receiver") })
			p.db.setPassword("ann", renewedPassword)
			equal(t, "the new password", login(reports, renewedPassword), "ann")
		}
		must(t, r.primary.Halt())
		contains(t, refusalOf(reports, "s3cret").Message, "the server cannot be reached (query_wait_timeout)")
		if received {
			standby.exec("SELECT pg_wal_replay_resume()")
			equal(t, "the new password, once it is replayed", login(reports, renewedPassword), "ann")
		}
	})
}

func TestAStandbyOfAnotherServerDoesNotAnswerAuthQuery(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	accounts, err := startServer()
	must(t, err)
	t.Cleanup(accounts.Stop)
	must(t, accounts.Exec("postgres", lookupFunction+"; ALTER ROLE bob PASSWORD 'another'"))
	p := r.startLookups(table{"query_wait_timeout": 2}, table{"port": accounts.Port})
	equal(t, "before", login(p.as("bob").in("reports"), "another"), "bob")
	must(t, accounts.Halt())
	equal(t, "the password that the other server has", login(p.as("bob").in("reports"), "s3cret"), "08006")
}

func TestAnotherDatabasesHostIsNotSentTheLookupPasswordInTheClear(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	p := r.startLookups(table{"query_wait_timeout": 2}, nil)
	p.write(authFile, defaultUsers+userLine("pooler_auth", rolePassword))
	p.console().exec("RELOAD")
	standby := r.on(r.standby).admin
	standby.exec("COPY (VALUES ('host all pooler_auth all password'), ('host all all all trust'), ('local all all trust')) TO '" + standby.value("SHOW hba_file") + "'")
	standby.exec("SELECT pg_reload_conf()")
	equal(t, "before", login(p.as("bob"), "s3cret"), "bob")
	must(t, r.primary.Halt())
	equal(t, "with no server to ask", login(p.as("bob").in("reports"), "s3cret"), "08006")
	equal(t, "the host has checked a password", strings.Contains(r.standby.Log(), "password authentication failed"), false)
}

func TestALoginThatWaitsForAuthQueryInVainHearsWhy(t *testing.T) {
	each(t, map[string]string{"wait": "query_wait_timeout", "down": "server_down_timeout", "login": "client_login_timeout"}, func(t *testing.T, setting string) {
		p := startPooler(t, config{"pooler": authQuerySettings(table{setting: 1}), "databases.app": {"port": freePort(t)}})
		p.as("scram_user").beginLogin().dies("08006", "the server cannot be reached ("+setting+")")
		p.awaitLog("connection refused")
	})
}

func TestAPauseOfTheAuthDatabaseHoldsOnlyItsOwnLogins(t *testing.T) {
	t.Parallel()
	elsewhere := newDatabase(t, sharedServer)
	p := newPooler(newDatabase(t, sharedServer)).startWithConsole(config{
		"pooler":              authQuerySettings(table{"auth_dbname": "app", "auth_type": "plain", "stats_users": "md5_user"}),
		"databases.elsewhere": {"dbname": elsewhere.name},
	})
	g := p.as("scram_user")
	equal(t, "before", login(g, scramPassword), "scram_user")
	p.console().exec("PAUSE app")
	own := g.beginLogin()
	equal(t, "another database", login(g.in("elsewhere"), scramPassword), "scram_user")
	equal(t, "a wrong password there", login(g.in("elsewhere"), "guess"), "28P01")
	p.as("md5_user").in("pgbouncer").connectWith(md5Password)
	p.db.awaitBackends("true", 0)

	p.console().exec("PAUSE elsewhere")
	other := g.in("elsewhere").beginLogin()
	p.console().exec("RESUME elsewhere")
	other.until('R')
	p.console().exec("RESUME app")
	own.until('R')
}

func TestLoginsThatWaitForAuthQueryLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	p := newPooler(newDatabase(t, sharedServer)).startWithConsole(config{
		"pooler":              authQuerySettings(ca.clientTLS("allow", table{"auth_type": "plain", "max_pending_logins": 2, "max_client_conn": 4})),
		"databases.elsewhere": {},
	})
	g := p.as("scram_user")
	p.console().exec("PAUSE app")
	patient, impatient := g.over(ca.trusted()).beginLogin(), []*client{g.beginLogin(), g.beginLogin()}
	g.in("elsewhere").connectWith(scramPassword)
	eventually(t, "logins that SHOW LISTS counts", "3", func() string { return p.showOne("LISTS", "list", "login_clients")["items"] })
	for _, c := range impatient {
		c.vanish()
	}
	eventually(t, "a login in the place of one that has left", "scram_user", func() string { return login(g.in("elsewhere"), scramPassword) })
	p.console().exec("RESUME app")
	patient.until('R')
	patient.send(passwordMessage(scramPassword))
	patient.succeeds()
}
