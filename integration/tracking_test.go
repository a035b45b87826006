package integration

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestStatementModeTracksStateToo(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"pool_mode": "statement", "default_pool_size": 1}})
	a, b := p.as("other").connect(), p.as("other").connect()
	for _, sql := range []string{"SET app.tenant = 'a'", "SET ROLE app", "PREPARE s AS SELECT current_user || ' ' || " + tenant} {
		a.exec(sql)
	}
	equal(t, "the other client's state", b.value("SELECT current_user || "+tenant), "other")
	p.console().exec("RECONNECT")
	equal(t, "the state on a new backend", a.value("EXECUTE s"), "app a")
	a.exec("LISTEN x")
	b.exec("NOTIFY x, 'heard'")
	equal(t, "payload", a.nextNotification().Payload, "heard")

	a.exec(createScratch)
	p.enqueue(b, leftovers, 1)
	equal(t, "the temporary table", a.value("TABLE scratch"), "1")
	a.exec("DROP TABLE scratch")
	equal(t, "leftovers", b.succeeds().value(), "0")
}

func TestWithoutTrackingStateStaysOnTheBackend(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"track_session_state": false, "default_pool_size": 1}})
	a, b := p.connect(), p.connect()
	a.exec("SET app.tenant = 'a'; SET TimeZone = 'Asia/Tokyo'; LISTEN x;" + takeLock + ";" + createScratch)
	p.awaitNoPin()
	equal(t, "listening connections", p.db.backends(sharedListener), 0)
	equal(t, "the other client's tenant", b.value(showTenant), "a")
	equal(t, "the other client's leftovers", b.value(leftovers), "2")
	equal(t, "the other client's reported setting", b.value("SHOW TimeZone"), "UTC")
	p.console().exec("RECONNECT")
	equal(t, "the tenant on a new backend", a.value(showTenant), "")
	equal(t, "the reported setting on a new backend", a.value("SHOW TimeZone"), "Asia/Tokyo")
}

func TestUntrackedTransactionModeIsWarnedOf(t *testing.T) {
	type example struct {
		settings string
		warns    bool
	}
	each(t, map[string]example{
		"transaction mode": {"pool_mode = transaction", true},
		"for one user":     {"[users]\napp = pool_mode=transaction", true},
		"session mode":     {"pool_mode = session", false},
		"tracked":          {"pool_mode = transaction\ntrack_session_state = 1", false},
	}, func(t *testing.T, e example) {
		const lineToAdd = "track_session_state = "
		p := newPooler(newDatabase(t, sharedServer))
		p.writeProcessINI(e.settings)
		stdout, stderr := p.finish(0, "check", iniFile)
		equal(t, "the check warns in "+stdout+stderr, strings.Contains(stdout+stderr, lineToAdd), e.warns)
		p.run(iniFile)
		p.connect()
		equal(t, "the log warns", p.hasLogged(lineToAdd), e.warns)
	})
}

// statementsOf returns what a backend has run, by the server's log.
func (db *database) statementsOf(pid string) (statements []string) {
	line := regexp.MustCompile(`\[` + pid + `\] LOG:  (?:statement|execute [^:]*): (.*)`)
	for _, match := range line.FindAllStringSubmatch(db.server.Log(), -1) {
		statements = append(statements, match[1])
	}
	return statements
}

func TestWorkThatLeavesNoStateCostsNoExtraQuery(t *testing.T) {
	each(t, map[string][]string{
		"reads and writes": {"TABLE fruit", "UPDATE fruit SET name = 'fig' WHERE id = 1", "INSERT INTO events VALUES (1)"},
		"transactions":     {"BEGIN", "SET TRANSACTION READ ONLY", "SAVEPOINT s", divideByZero, "ROLLBACK TO s", "COMMIT"},
		"SET LOCAL":        {"BEGIN", "SET LOCAL app.tenant = 'a'", "SET LOCAL ROLE app", "SET LOCAL TimeZone = 'Asia/Tokyo'", "COMMIT"},
		"local set_config": {"BEGIN", "SELECT set_config('app.tenant', 'a', true)", "COMMIT"},
		"a short lock":     {"SELECT pg_advisory_xact_lock(7)"},
		"harmless code":    {"SELECT harmless(), lower('A')", "TABLE audited", "SELECT 'set_tenant(1)' -- set_tenant(2)"},
		"words in a text":  {"SELECT 'SET ROLE app; LISTEN x' /* RESET ALL */"},
	}, func(t *testing.T, statements []string) {
		p := startWithCode(t, table{"default_pool_size": 1}, plpgsql("harmless()", "SET LOCAL app.tenant = 'a'; UPDATE fruit SET name = name")+
			"CREATE TABLE audited (); CREATE TRIGGER audit AFTER INSERT ON audited EXECUTE FUNCTION audit()")
		p.db.admin.exec("ALTER DATABASE " + p.db.name + " SET log_statement = 'all'")
		c := p.connect()
		c.exec("SET work_mem = '5MB'") // state that is already in place costs nothing either
		pid := c.hold()
		c.exec("COMMIT")
		before := len(p.db.statementsOf(pid))
		var want []string
		for _, send := range protocols() {
			for _, sql := range statements {
				send(c, sql)
			}
			want = append(want, statements...)
		}
		c.batch(oneShot(boundSetConfig, "app.tenant", "a", "true"))
		c.exec("SELECT 'end'")
		want = append(want, boundSetConfig, "SELECT 'end'")
		eventually(t, "what the server ran", strings.Join(want, "\n"), func() string {
			return strings.Join(p.db.statementsOf(pid)[before:], "\n")
		})
	})
}

func TestDumpAndRestoreLeaveNothingForTheNextClient(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	next, archive := p.connect(), filepath.Join(t.TempDir(), "archive")
	const look = "SELECT concat_ws(' ', current_setting('search_path'), current_setting('row_security'), count(*)) FROM fruit"
	want := next.value(look)

	p.tool("pg_dump", "--format=custom", "--file", archive)
	equal(t, "after pg_dump", next.value(look), want)
	next.exec("DELETE FROM fruit; DROP TABLE north.depot")
	p.tool("pg_restore", archive, "--clean", "--if-exists", "--exit-on-error", "--dbname")
	equal(t, "after pg_restore", next.value(look), want)
	equal(t, "a restored table", next.value("TABLE north.depot"), "7")
}

func TestAThousandTenantsThatListenShareTwentyBackends(t *testing.T) {
	const tenants, poolSize = 1000, 20
	p := startPooler(t, config{"pooler": {"default_pool_size": poolSize}})
	clients := make([]*client, tenants)
	for i := range clients {
		clients[i] = p.connect()
	}
	p.db.closeGate()
	for i, c := range clients {
		c.send(query(fmt.Sprintf("SET app.tenant = 't%d'; LISTEN t%[1]d; %s", i, throughGate)))
	}
	p.db.awaitAtGate(poolSize)
	p.db.openGate()
	for _, c := range clients {
		c.succeeds()
		c.send(query(showTenant))
	}
	for i, c := range clients {
		equal(t, "tenant", c.succeeds().value(), fmt.Sprint("t", i))
	}
	p.db.admin.exec(fmt.Sprintf("SELECT pg_notify('t' || n, n::text) FROM generate_series(0, %d) n", tenants-1))
	for i, c := range clients {
		equal(t, "payload", c.nextNotification().Payload, fmt.Sprint(i))
	}
	p.awaitNoPin()
	equal(t, "server connections", p.db.backends("true"), poolSize+1)
	equal(t, "listening connections", p.db.backends(sharedListener), 1)
}
