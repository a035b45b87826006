package integration

import (
	"strconv"
	"strings"
	"testing"
)

const renewedPassword = "renewed"

// rotation is a pooler for a role of the test's own, with two clients that logged in before its password changed.
type rotation struct {
	*pooler
	holder, waiter *client
}

// startRotation has the role's password in the auth file, unless the settings have it looked up. The pool has one backend.
func startRotation(t *testing.T, method string, settings table) rotation {
	p := newPooler(newDatabase(t, sharedServer))
	p.user = p.db.newRole(method)
	if settings["auth_user"] == nil {
		p.write(authFile, defaultUsers+userLine(p.user, rolePassword))
	}
	settings["auth_type"] = "plain"
	p.startWithConsole(config{"pooler": settings, "databases.second": {}})
	r := rotation{p, p.connectWith(rolePassword), p.connectWith(rolePassword)}
	r.holder.exec("SELECT 1")
	p.db.setPassword(p.user, renewedPassword)
	return r
}

func (r rotation) refusedLogins() int {
	return strings.Count(r.db.server.Log(), `password authentication failed for user "`+r.user+`"`)
}

// outwaitRefusals queues the waiter behind the holder, and returns once it has waited longer than any other refusal allows.
func (r rotation) outwaitRefusals() {
	r.t.Helper()
	r.holder.hold()
	r.enqueue(r.waiter, "SELECT 1", 1)
	eventually(r.t, "the waiter has waited for 2 s", true, func() bool {
		seconds, err := strconv.Atoi(r.showOne("POOLS", "user", r.user)["maxwait"])
		must(r.t, err)
		return seconds >= 2
	})
}

func TestClientsWaitForTheOpenBackendsAfterAChangeOfPassword(t *testing.T) {
	each(t, map[string]table{"auth_file": {}, "auth_query": authQuerySettings(nil)}, func(t *testing.T, settings table) {
		r := startRotation(t, "scram", settings)
		r.outwaitRefusals()
		r.awaitPools("cl_waiting", 1)
		equal(t, "a new client with the old password", login(r.target, rolePassword), "28P01")
		r.holder.exec("COMMIT")
		r.waiter.succeeds()
		equal(t, "the old password, with a backend free", login(r.target, rolePassword), "28P01")
		if logins := r.refusedLogins(); logins > 8 {
			t.Errorf("the server has refused %d logins", logins)
		}

		pid := r.holder.hold()
		r.enqueue(r.waiter, "SELECT 1", 1)
		r.db.admin.exec("SELECT pg_terminate_backend(" + pid + ")")
		r.waiter.dies("28P01", "password authentication failed")
	})
}

func TestAWaiterGetsANewBackendOnceTheNewPasswordArrives(t *testing.T) {
	type arrival struct {
		method   string
		settings table
		happen   func(rotation)
	}
	each(t, map[string]arrival{
		"auth_file": {"scram", table{}, func(r rotation) {
			r.write(authFile, defaultUsers+userLine(r.user, renewedPassword))
			r.console().exec("RELOAD")
		}},
		"a verifier in auth_file, and a login": {"scram", table{}, func(r rotation) {
			r.write(authFile, defaultUsers+userLine(r.user, r.db.secretOf(r.user)))
			r.console().exec("RELOAD")
			r.connectWith(renewedPassword)
		}},
		"the server goes back to the file's": {"scram", table{}, func(r rotation) {
			r.db.setPassword(r.user, rolePassword)
			r.connectWith(rolePassword)
		}},
		"a login":                     {"scram", authQuerySettings(nil), func(r rotation) { r.connectWith(renewedPassword) }},
		"a login to another database": {"scram", authQuerySettings(nil), func(r rotation) { r.in("second").connectWith(renewedPassword) }},
		"auth_query alone": {"md5", authQuerySettings(nil), func(r rotation) {
			r.db.admin.exec("SET LOCAL password_encryption = md5; ALTER ROLE " + r.user + " PASSWORD 'third'")
		}},
	}, func(t *testing.T, a arrival) {
		r := startRotation(t, a.method, a.settings)
		r.outwaitRefusals()
		a.happen(r)
		r.waiter.succeeds()
	})
}

func TestAWaitThatEndsAfterAChangeOfPasswordNamesIt(t *testing.T) {
	t.Parallel()
	r := startRotation(t, "scram", table{"query_wait_timeout": 2})
	r.holder.hold()
	r.waiter.send(query("SELECT 1"))
	failure := r.waiter.untilClosed().failure()
	contains(t, failure.Message+failure.Detail, "query_wait_timeout", "password authentication failed")
}

func TestTheLastBackendOutlivesItsTimeoutsWhileClientsDependOnIt(t *testing.T) {
	each(t, map[string]table{"lifetime": {"server_lifetime": 3}, "idle": {"server_idle_timeout": 3}}, func(t *testing.T, settings table) {
		r := startRotation(t, "scram", settings)
		eventually(t, "logins that the server has refused", 1, r.refusedLogins)
		r.waiter.exec("SELECT 1")
		r.holder.vanish()
		r.waiter.vanish()
		r.db.awaitBackends("usename = '"+r.user+"'", 0)
	})
}

func TestWaitersOfARoleThatIsLockedOutAreStillRefused(t *testing.T) {
	each(t, map[string]string{"NOLOGIN": "NOLOGIN", "expired": "VALID UNTIL '2001-01-01'"}, func(t *testing.T, change string) {
		r := startRotation(t, "scram", authQuerySettings(nil))
		r.holder.hold()
		r.db.admin.exec("ALTER ROLE " + r.user + " " + change)
		r.waiter.send(query("SELECT 1"))
		r.waiter.dies("28P01", "password authentication failed")
	})
}

func TestTheBackendsOfARoleThatIsLockedOutAreNotKept(t *testing.T) {
	each(t, map[string]string{"NOLOGIN": "ALTER ROLE scram_user NOLOGIN PASSWORD 'x'", "dropped": "DROP ROLE scram_user"}, func(t *testing.T, change string) {
		// This server asks for the role's password by name, so it refuses a dropped role like a wrong password.
		server, err := startServer()
		must(t, err)
		t.Cleanup(server.Stop)
		p := newPooler(newDatabase(t, server))
		p.write(authFile, defaultUsers+userLine("scram_user", scramPassword))
		c := p.start(config{"pooler": {"server_lifetime": 2}}).as("scram_user").connect()
		c.exec("SELECT 1")
		p.db.admin.exec(change)
		p.awaitLog("password authentication failed")
		c.exec("SELECT 1")
		p.awaitLog("server lifetime over")
		c.send(query("SELECT 1"))
		c.dies("28P01", "scram_user")
	})
}

func TestReadsGoToThePrimaryWhenAStandbyRefusesTheOldPassword(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "")
	c.db.admin.exec("CREATE ROLE ann LOGIN IN ROLE app PASSWORD '" + rolePassword + "'")
	c.awaitReplay()
	standby := c.on(c.standby).admin
	standby.exec("COPY (VALUES ('host all ann all scram-sha-256'), ('host all all all trust'), ('local all all trust')) TO '" + standby.value("SHOW hba_file") + "'")
	standby.exec("SELECT pg_reload_conf()")
	p := newPooler(c.db)
	p.user = "ann"
	p.write(authFile, defaultUsers+userLine("ann", rolePassword))
	p.start(c.routing(nil, withSessionAttrs("primary", nil, c.primary.Port, c.standby.Port)["databases.app"])).awaitReadsAt(c.standby)
	reader := p.connect()

	c.db.setPassword("ann", renewedPassword)
	c.awaitReplay()
	standby.exec("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE usename = 'ann' AND application_name NOT LIKE 'pooler%'")
	eventually(t, "a read after the standby's refusal", true, func() bool {
		return c.place(reader.value(whereAmI)) == "primary" && p.hasLogged("password authentication failed")
	})
	p.write(authFile, defaultUsers+userLine("ann", renewedPassword))
	p.console().exec("RELOAD")
	p.awaitReadsAt(c.standby)
}

func TestListenWorksAfterAChangeOfPassword(t *testing.T) {
	t.Parallel()
	r := startRotation(t, "scram", table{})
	r.holder.exec("LISTEN news")
	r.db.admin.exec("NOTIFY news")
	r.holder.until('A')
}

func TestTheNewPasswordIsAdmittedWhileNoBackendCanBeOpened(t *testing.T) {
	t.Parallel()
	r := startRotation(t, "scram", table{})
	r.outwaitRefusals()
	r.db.admin.exec("ALTER ROLE " + r.user + " CONNECTION LIMIT 1")
	r.holder.exec("COMMIT")
	r.waiter.succeeds()
	r.write(authFile, defaultUsers+userLine(r.user, renewedPassword))
	r.console().exec("RELOAD")
	equal(t, "the new password", login(r.target, renewedPassword), r.user)
	equal(t, "the old password", login(r.target, rolePassword), "28P01")
}
