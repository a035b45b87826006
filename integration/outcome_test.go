package integration

import (
	"fmt"
	"strings"
	"testing"
)

// These test that a client is told of no error when its transaction has committed, or may still commit.

func TestAFatalErrorWaitsForTheOutcomeOfTheRequest(t *testing.T) {
	type cause struct {
		settings      table
		command, code string
	}
	each(t, map[string]cause{
		"query_timeout":       {table{"query_timeout": 1}, "", "57014"},
		"transaction_timeout": {table{"transaction_timeout": 1}, "", "25P04"},
		"KILL":                {table{}, "KILL app", "57P01"},
		"a drain":             {table{"drain_timeout": 0.1}, "SHUTDOWN DRAIN", "57P01"},
		"a shutdown":          {table{}, "SHUTDOWN", "57P01"},
	}, func(t *testing.T, cause cause) {
		p := startPooler(t, config{"pooler": cause.settings})
		p.db.closeGate()
		c := p.connect()
		c.send(query("INSERT INTO events SELECT 2 FROM pg_advisory_xact_lock_shared(1)"))
		p.db.awaitAtGate(1)
		if cause.command != "" {
			p.console().send(query(cause.command))
		}
		failure := c.until('E').failure()
		p.db.openGate()
		equal(t, "the error", failure.Severity+" "+failure.Code, "FATAL "+cause.code)
		p.db.awaitBackends("state = 'active'", 0)
		if strings.HasPrefix(cause.command, "SHUTDOWN") {
			equal(t, "the exit status", p.awaitExit(), 0)
		}
		equal(t, "rows stored", p.db.admin.value("SELECT count(*) FROM events"), "0")
	})
}

func TestAWriteThatOutlastsItsCancelIsAcknowledged(t *testing.T) {
	t.Parallel()
	port, cancels := dropCancelRequests(t)
	p := startPooler(t, config{"pooler": {"server_tls_sslmode": "disable"}, "databases.app": {"port": port}})
	p.db.closeGate()
	c := p.connect()
	c.send(query("INSERT INTO events SELECT 1 FROM pg_advisory_xact_lock_shared(1)"))
	p.db.awaitAtGate(1)
	p.console().send(query("KILL app"))
	eventually(t, "a cancel request was sent", true, func() bool { return cancels.Load() > 0 })
	p.db.openGate()
	c.succeeds()
	c.dies("57P01", "killed")
}

func TestABackendThatIsLostAfterTheCommitLetsTheClientHearOfTheCommitFirst(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	c := p.connect()
	pid := c.hold()
	c.exec("INSERT INTO events VALUES (1); SELECT 'pg_temp', set_config('app.a', 'pg_temp', false)")
	// The question about temporary objects waits for this lock.
	p.db.admin.exec("BEGIN; LOCK pg_depend")
	c.send(query("COMMIT"))
	c.until('C')
	p.db.admin.exec("SELECT pg_terminate_backend(" + pid + "); ROLLBACK")
	c.succeeds()
	c.dies("57P01", "terminating connection")
}

func TestAListenThatCannotBeSharedKeepsItsBackend(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 2, "query_wait_timeout": 0.2}})
	c, other := p.connect(), p.connect()
	c.hold()
	other.exec("SELECT 1")
	c.exec("INSERT INTO events VALUES (1); LISTEN news")
	must(t, p.db.server.Exec("postgres", "ALTER DATABASE "+p.db.name+" ALLOW_CONNECTIONS false"))
	c.exec("COMMIT")
	hasValues(t, p.showOne("PINS", "user", "app"), row{"reason": "LISTEN that cannot be shared"})
	p.awaitLog("not currently accepting connections")
	equal(t, "a listener for whom no pin is left", other.query("LISTEN news").failure().Code, "53400")

	c.exec("LISTEN more")
	for _, channel := range []string{"news", "more"} {
		p.db.admin.exec("NOTIFY " + channel)
		contains(t, fmt.Sprint(c.until('A')), channel)
	}
	c.exec("UNLISTEN news")
	p.db.admin.exec("NOTIFY news; NOTIFY more")
	contains(t, fmt.Sprint(c.until('A')), "more")
	c.exec("UNLISTEN *")
	p.awaitNoPin()
}
