package integration

import (
	"maps"
	"strings"
	"testing"
)

const lookupConnection = "application_name = 'pooler auth_query'"

// authQuerySettings returns the settings that have the superuser look users up, with more laid over them.
func authQuerySettings(more table) table {
	settings := table{"auth_type": "scram-sha-256", "auth_user": "postgres", "query_wait_timeout": 0, "client_login_timeout": 0}
	maps.Copy(settings, more)
	return settings
}

func (db *database) lookupBackends() string {
	return db.admin.value("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND " + lookupConnection)
}

func TestAuthQueryFindsUsersThatTheFileLacks(t *testing.T) {
	each(t, map[string]string{"plain": "plain", "md5": "md5"}, func(t *testing.T, authType string) {
		p := startPooler(t, config{"pooler": authQuerySettings(table{"auth_type": authType})})
		for user, password := range map[string]string{"scram_user": scramPassword, "md5_user": md5Password} {
			equal(t, "the right password", login(p.as(user), password), user)
			equal(t, "a wrong password", login(p.as(user), "guess"), "28P01")
		}
	})
}

func TestAuthQueryHonoursExpiryAndNeverFallsBackToItsOwnUser(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	finder, role := p.db.newRole("scram"), p.db.newRole("trust")
	p.db.admin.exec("GRANT SELECT ON pg_authid TO " + finder)
	p.write(authFile, userLine(finder, rolePassword))
	p.start(config{"pooler": {"auth_type": "scram-sha-256"}, "databases.app": {"auth_user": finder}})

	for _, change := range []string{"VALID UNTIL '2001-01-01'", "NOLOGIN", "PASSWORD NULL"} {
		p.db.admin.exec("ALTER ROLE " + role + " LOGIN VALID UNTIL 'infinity' PASSWORD '" + rolePassword + "'")
		equal(t, "before "+change, login(p.as(role), rolePassword), role)
		p.db.admin.exec("ALTER ROLE " + role + " " + change)
		equal(t, "after it", login(p.as(role), rolePassword), "28P01")
	}
	equal(t, "an unknown user with the lookup user's password", login(p.as("stranger"), rolePassword), "28P01")
}

func TestAuthQueryHasItsOwnConnectionThatNoClientAffects(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	p.db.admin.exec(`CREATE VIEW north.pg_authid AS
		SELECT 'scram_user'::name AS rolname, 'forged' AS rolpassword, NULL::timestamptz AS rolvaliduntil, true AS rolcanlogin`)
	p.write(authFile, userLine("postgres", "s3cret"))
	p.start(config{"pooler": authQuerySettings(table{"auth_type": "plain", "default_pool_size": 1})})
	const forging = "north, pg_catalog"
	holder := p.as("postgres").connectWith("s3cret")
	holder.exec("SET search_path = " + forging)
	holder.hold()

	g := p.as("scram_user").with("search_path", forging)
	g.answer("forged").dies("28P01", "scram_user")
	g.connectWith(scramPassword)
	equal(t, "lookup connections", p.db.lookupBackends(), "1")

	p.db.admin.exec("SET LOCAL ROLE app; ALTER DATABASE " + p.db.name + " SET search_path = " + forging)
	p.db.admin.exec("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = current_database() AND " + lookupConnection)
	equal(t, "a password forged by the database's owner", login(p.as("scram_user"), "forged"), "28P01")
	equal(t, "the true one", login(p.as("scram_user"), scramPassword), "scram_user")
}

func TestAUserNameIsOnlyDataToAuthQuery(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": authQuerySettings(table{"auth_type": "plain"})})
	for _, name := range []string{"x' OR rolname = 'scram_user", "'; " + countedRun + "; --", `scram_user\`, "scram%", "SCRAM_USER", "$1"} {
		p.as(name).answer(scramPassword).dies("28P01", "password authentication failed")
	}
	p.db.assertNothingRan()

	odd := `it's "odd"; é ` + p.db.name
	p.db.admin.exec(`CREATE ROLE "` + strings.ReplaceAll(odd, `"`, `""`) + `" LOGIN PASSWORD 's3cret'`)
	equal(t, "user", p.as(odd).connectWith("s3cret").value("SELECT session_user"), odd)
}

func TestALookupThatCannotRunFailsTheLoginAtOnce(t *testing.T) {
	type fault struct {
		entry  table
		logged string
	}
	each(t, map[string]fault{
		"no such lookup user":   {table{"auth_user": "stranger"}, "does not exist"},
		"no password for it":    {table{"auth_user": "md5_user"}, "the pooler has no password"},
		"no right to read":      {table{"auth_user": "app"}, "permission denied"},
		"a faulty query":        {table{"auth_query": "SELECT absent($1)"}, "does not exist"},
		"one column":            {table{"auth_query": "SELECT $1::text"}, "2 columns"},
		"two rows":              {table{"auth_query": "SELECT $1::text, 'x' FROM generate_series(1, 2)"}, "one row"},
		"another user's row":    {table{"auth_query": "SELECT 'postgres', $1::text"}, "another user"},
		"no such auth_dbname":   {table{"auth_dbname": "absent"}, "is not configured"},
		"a query that is fatal": {table{"auth_query": "SELECT $1::text, pg_terminate_backend(pg_backend_pid())"}, "terminating connection"},
	}, func(t *testing.T, f fault) {
		p := startPooler(t, config{"pooler": authQuerySettings(nil), "databases.app": f.entry})
		for range 2 {
			p.as("scram_user").beginLogin().dies("08006", "could not look up")
		}
		p.awaitLog(f.logged)
	})
}

func TestAuthQueryOutlivesAServerRestart(t *testing.T) {
	t.Parallel()
	server := startTLSServer(t, newAuthority(t))
	p := newPooler(newDatabase(t, server)).start(config{"pooler": authQuerySettings(nil)})
	g := p.as("scram_user")
	equal(t, "before", login(g, scramPassword), "scram_user")
	must(t, server.Restart())
	equal(t, "after a restart", login(g, scramPassword), "scram_user")
	must(t, server.Halt())
	waiting := g.beginLogin()
	p.awaitLog("server login failed")
	must(t, server.Resume())
	waiting.until('R')
	equal(t, "once it is back", login(g, scramPassword), "scram_user")
}

func TestAuthDBNameServesEveryDatabaseAndTheConsole(t *testing.T) {
	t.Parallel()
	accounts := newDatabase(t, sharedServer)
	accounts.admin.exec("CREATE TABLE logins AS SELECT 'other' AS name, 's3cret' AS password")
	p := startPooler(t, config{"databases.accounts": {"dbname": accounts.name}, "pooler": authQuerySettings(table{
		"auth_dbname": "accounts", "auth_query": "SELECT name, password FROM logins WHERE name = $1",
		"auth_file": "", "stats_users": "other",
	})})
	equal(t, "user", login(p.as("other"), "s3cret"), "other")
	_, err := driverValue(p.as("other").in("pgbouncer"), "s3cret", "SHOW VERSION")
	must(t, err)
	equal(t, "a wrong password on the console", login(p.as("other").in("pgbouncer"), "guess"), "28P01")
	equal(t, "lookup connections to the client's database", p.db.lookupBackends(), "0")
}

func TestManyLoginsAtOnceShareFewLookupConnections(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": authQuerySettings(table{"auth_type": "plain"}), "databases.app": {"max_db_connections": 1}})
	var clients []*client
	for range 30 {
		clients = append(clients, p.as("scram_user").beginLogin())
	}
	for _, c := range clients {
		c.until('R')
		c.send(passwordMessage(scramPassword))
		c.succeeds()
		c.exec("SELECT 1")
	}
}

func TestAPauseClosesLookupConnectionsAndHoldsLogins(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer)).startWithConsole(config{"pooler": authQuerySettings(table{"auth_type": "trust"})})
	role := p.db.newRole("trust")
	p.as(role).connect()
	p.console().exec("PAUSE")
	eventually(t, "lookup connections", "0", p.db.lookupBackends)
	c := p.as(role).beginLogin()
	p.console().exec("RESUME")
	c.succeeds()
}
