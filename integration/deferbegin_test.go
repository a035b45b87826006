package integration

import (
	"slices"
	"testing"
)

func TestADeferredBeginBehavesAsDirect(t *testing.T) {
	const modes = "SELECT current_setting('transaction_isolation'), current_setting('transaction_read_only'), current_setting('transaction_deferrable')"
	compareAll(t, nil, inBothProtocols(map[string][]string{
		"nothing after it": {"begin", "commit", "START TRANSACTION;", "abort work", "BEGIN", "BEGIN", "END", "COMMIT", "BEGIN", "COMMIT AND CHAIN", "ROLLBACK"},
		"its modes": {
			"BEGIN ISOLATION LEVEL SERIALIZABLE, READ ONLY DEFERRABLE", modes, "DELETE FROM fruit", "COMMIT",
			"start transaction read only, read write", modes, "ROLLBACK", "BEGIN", "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", modes, "COMMIT",
		},
		"bad spellings":                {"BEGIN READ ONLY,", "BEGIN , READ ONLY", "BEGIN WORK TRANSACTION", "START TRANSACTION WORK", "BEGINREAD ONLY", "BEGIN ISOLATION LEVEL chaos", "SELECT 1"},
		"a first statement that fails": {"BEGIN", "SELEC", "SELECT 1", "COMMIT", "BEGIN", "VACUUM fruit", "ROLLBACK"},
		"a rollback":                   {"BEGIN", "INSERT INTO events VALUES (1)", "SET app.tenant = 1", "ROLLBACK", "TABLE events"},
		"statements that are dropped":  {"BEGIN", "DEALLOCATE ALL", "COMMIT", "BEGIN", "SELECT name FROM pg_prepared_statements", "COMMIT", "BEGIN", "SELECT 1", "END"},
	}, func(s *scriptRun, steps func(*client)) {
		steps(s.client())
	}))
}

func TestADeferredBeginBehavesAsDirectInTheExtendedProtocol(t *testing.T) {
	compareAll(t, nil, map[string]script{
		"prepared": func(s *scriptRun) {
			a := s.client()
			a.batch(parse("b", "BEGIN"), parse("c", "COMMIT"), parse("", "TABLE fruit"))
			for range 2 {
				a.batch(bind("", "b"), describePortal(""), execute("", 0))
				a.batch()
				a.batch(run(""))
				a.batch(run("c"))
				s.swapBackend()
			}
			a.batch(run("b", "one too many"))
		},
		"it replaces the unnamed statement": func(s *scriptRun) {
			a := s.client()
			a.batch(parse("", "SELECT 1"))
			a.query("BEGIN")
			a.batch(run(""))
			a.query("ROLLBACK")
			a.batch(oneShot("BEGIN"))
			a.batch(run(""))
			a.query("COMMIT")
		},
		"a pipeline and a large first statement": func(s *scriptRun) {
			a := s.client()
			a.send(query("BEGIN"), query("INSERT INTO events VALUES (1)"), query("ROLLBACK"), query("BEGIN"),
				query("INSERT INTO events VALUES (2)"+string(slices.Repeat([]byte(" "), 2*megabyte))), query("ROLLBACK"), query("TABLE events"))
			a.ready(7)
		},
		"notifications wait for its end": func(s *scriptRun) {
			a, b, witness := s.client(), s.client(), s.client()
			witness.query("LISTEN news")
			a.query("LISTEN news", "BEGIN")
			b.query("NOTIFY news")
			witness.nextNotification()
			a.query("SELECT 1", "ROLLBACK")
			a.query("NOTIFY news, 'own'")
		},
	})
}

func TestADeferredBeginHoldsNoBackend(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	c, holder := p.connect(), p.connect()
	c.exec("BEGIN")
	holder.hold()
	p.enqueue(c, countedRun, 1)
	c.cancel()
	got := c.ready(1)
	equal(t, "the error, and the status", got.failure().Code+string(got[len(got)-1].body), "57014E")
	contains(t, c.exec("COMMIT")[0].String(), "ROLLBACK")

	c.exec("BEGIN")
	p.enqueue(c, countedRun, 1)
	c.cancel()
	c.ready(1)
	holder.exec("COMMIT")
	equal(t, "a statement in the failed block", c.query(countedRun).failure().Code, "25P02")
	c.exec("ROLLBACK")
	p.db.assertNothingRan()
}

func TestATransactionBeginsAlthoughOurStatementHasGoneUnseen(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1, "track_session_state": false}})
	p.db.define("CREATE FUNCTION forget() RETURNS void LANGUAGE plpgsql AS $$BEGIN DEALLOCATE ALL; END$$")
	c := p.connect()
	for _, first := range []message{query("INSERT INTO events VALUES (1)"), slices.Concat(parse("s", "INSERT INTO events VALUES (1)"), run("s"), syncMessage())} {
		c.query("BEGIN", "SELECT forget()", "COMMIT", "BEGIN")
		c.send(first, query("SELECT count(*) FROM events"))
		c.succeeds()
		equal(t, "rows in the transaction", c.succeeds().value(), "1")
		c.exec("ROLLBACK")
		equal(t, "rows afterwards", c.value("SELECT count(*) FROM events"), "0")
	}
}

func TestADeferredBeginIsATransactionToTheTimeouts(t *testing.T) {
	each(t, map[string]string{"idle_transaction_timeout": "25P03", "transaction_timeout": "25P04"}, func(t *testing.T, code string) {
		setting := t.Name()[len("TestADeferredBeginIsATransactionToTheTimeouts/"):]
		c := startPooler(t, config{"pooler": {setting: 0.1}}).connect()
		c.exec("BEGIN")
		c.dies(code, setting)
	})
}

func TestADeferredBeginOutlastsAPauseAndADrain(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	c := p.connect()
	c.exec("BEGIN")
	p.console().exec("PAUSE")
	p.enqueue(c, "INSERT INTO events VALUES (1)", 1)
	p.console().exec("RESUME")
	c.succeeds()
	c.query("ROLLBACK", "BEGIN")
	p.console().send(query("SHUTDOWN DRAIN"))
	p.awaitLog("draining")
	c.exec("INSERT INTO events VALUES (2)")
	c.exec("COMMIT")
	c.dies("57P01", "shutting down")
	equal(t, "the exit status", p.awaitExit(), 0)
	equal(t, "what is stored", p.db.admin.value("SELECT sum(n) FROM events"), "2")
}

func TestWaitingForServersLetsADeferredTransactionFinish(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	c, idle := p.connect(), p.connect()
	c.exec("BEGIN")
	p.console().exec("SHUTDOWN WAIT_FOR_SERVERS")
	idle.send(query("BEGIN"))
	idle.dies("57P01", "shutting down")
	c.exec("INSERT INTO events VALUES (1)")
	c.exec("COMMIT")
	equal(t, "the exit status", p.awaitExit(), 0)
}
