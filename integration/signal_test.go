package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

// signalCall calls a function with a process ID.
type signalCall func(c *client, function, pid string) replies

// asQuery puts them in place of FUNCTION and PID.
func asQuery(sql string) signalCall {
	return func(c *client, function, pid string) replies {
		return c.query(strings.NewReplacer("FUNCTION", function, "PID", pid).Replace(sql))
	}
}

func inTransaction(first string, call signalCall) signalCall {
	return func(c *client, function, pid string) replies {
		c.exec(first)
		got := call(c, function, pid)
		equal(c.t, "the status", outcomes(got), "T")
		c.exec("COMMIT")
		return got
	}
}

func asPrepared(c *client, function, pid string) replies {
	c.batch(closeStatement("s"))
	c.batch(parse("s", "SELECT "+function+"($1::int) AS done"), describe("s"))
	return c.batch(run("s", pid))
}

// loneCalls need no backend.
func loneCalls() map[string]signalCall {
	return map[string]signalCall{
		"simple":   asQuery("select FUNCTION(PID)"),
		"dressed":  asQuery(`/* 1 */ SELECT pg_catalog.FUNCTION(CAST('PID' AS integer)) AS "Done"; -- 2`),
		"prepared": asPrepared,
		"bound": func(c *client, function, pid string) replies {
			return c.batch(oneShot("SELECT "+function+"($1);", pid))
		},
		"after BEGIN": inTransaction("BEGIN", asQuery("SELECT FUNCTION(PID)")),
	}
}

func otherCalls() map[string]signalCall {
	return map[string]signalCall{
		"a bare alias":              asQuery("SELECT FUNCTION(PID::bigint::int) done"),
		"from an array":             asQuery("select FUNCTION(n) from unnest('{PID}'::int[]) n"),
		"as a table":                asQuery("SELECT * FROM FUNCTION(PID)"),
		"by EXECUTE":                asQuery("DEALLOCATE ALL; PREPARE k(int) AS SELECT FUNCTION($1)").then(asQuery("EXECUTE k(PID)")),
		"among statements":          asQuery("BEGIN; SELECT FUNCTION(PID); COMMIT"),
		"in a transaction":          inTransaction("BEGIN; SELECT 1", asQuery("SELECT FUNCTION(PID)")),
		"prepared in a transaction": inTransaction("BEGIN; SELECT 1", asPrepared),
	}
}

func (first signalCall) then(second signalCall) signalCall {
	return func(c *client, function, pid string) replies {
		first(c, function, pid)
		return second(c, function, pid)
	}
}

func checkSignals(t *testing.T, call signalCall, poolSize int) {
	t.Helper()
	p := startPooler(t, config{"pooler": {"default_pool_size": poolSize}})
	victim, caller, stranger := p.connect(), p.connect(), p.as("other").connect()
	pid := fmt.Sprint(victim.key.ProcessID)
	p.db.closeGate()
	victim.send(query(throughGate))
	p.db.awaitAtGate(1)
	equal(t, "another user's call", call(stranger, "pg_terminate_backend", pid).value(), "f")
	got := call(caller, "pg_cancel_backend", pid)
	equal(t, "the result and the notices", fmt.Sprint(got.value(), len(got.ofKind('N'))), "t0")
	equal(t, "the victim's error", victim.ready(1).failure().Code, "57014")

	victim.send(query(throughGate))
	p.db.awaitAtGate(1)
	equal(t, "the result", call(caller, "pg_terminate_backend", pid).value(), "t")
	victim.dies("57P01", "administrator command")
	equal(t, "the caller's next query", caller.value("SELECT 7"), "7")
}

func TestALoneSignalTakesTheProcessIDFromTheLoginAndNeedsNoFreeBackend(t *testing.T) {
	each(t, loneCalls(), func(t *testing.T, call signalCall) { checkSignals(t, call, 1) })
}

func TestOtherSignalsTakeTheProcessIDFromTheLogin(t *testing.T) {
	each(t, otherCalls(), func(t *testing.T, call signalCall) { checkSignals(t, call, 2) })
}

func TestASignalEndsIdleClientsInEitherMode(t *testing.T) {
	each(t, map[string]string{"session": "session", "transaction": "transaction"}, func(t *testing.T, mode string) {
		p := startPooler(t, config{"pooler": {"pool_mode": mode}})
		first, second, caller := p.connect(), p.connect(), p.connect()
		first.exec("SELECT 1")
		pids := fmt.Sprintf("{%d,2000000000,%d}", first.key.ProcessID, second.key.ProcessID)
		got := caller.batch(parse("", "SELECT pg_terminate_backend(n) AS done FROM unnest($1::int[]) n"), describe(""), run("", pids))
		equal(t, "the results and the notices", fmt.Sprint(got.rows(), len(got.ofKind('N'))), "[map[done:t] map[done:f] map[done:t]] 1")
		first.dies("57P01", "administrator command")
		second.dies("57P01", "administrator command")
	})
}

func TestASignalNeedsThePrivilegesThatPostgreSQLAsksFor(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer)
	p := newPooler(db).start(nil)
	victim := p.as("other").connect()
	sql := fmt.Sprintf("SELECT pg_terminate_backend(%d)", victim.key.ProcessID)
	equal(t, "under another role", p.as("other").connect().query("BEGIN", "SET LOCAL ROLE app", sql).value(), "f")

	db.admin.exec("REVOKE EXECUTE ON FUNCTION pg_terminate_backend FROM PUBLIC")
	revoked := newPooler(db).start(nil)
	spared := revoked.connect()
	equal(t, "without EXECUTE", outcomes(revoked.connect().query(fmt.Sprintf("SELECT pg_terminate_backend(%d)", spared.key.ProcessID))), "42501 I")
	equal(t, "its target", spared.value("SELECT 1"), "1")

	equal(t, "a superuser", p.as("postgres").connect().value(sql), "t")
	victim.dies("57P01", "administrator command")
}

func TestAClientKnowsItsOwnNotificationsByItsProcessID(t *testing.T) {
	each(t, map[string]table{
		"shared backend": {"default_pool_size": 1},
		"session mode":   {"pool_mode": "session"},
		"no tracking":    {"pool_mode": "session", "track_session_state": false},
	}, func(t *testing.T, settings table) {
		const rounds = 100
		db := newDatabase(t, sharedServer)
		db.define(`CREATE TABLE posts (n int);
			CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NOTIFY news, 'mine'; RETURN NULL; END$$;
			CREATE TRIGGER announce AFTER INSERT ON posts EXECUTE PROCEDURE announce(); GRANT ALL ON posts TO PUBLIC`)
		p := newPooler(db).start(config{"pooler": settings})
		listener, other := p.connect(), p.connect()
		got := listener.query("LISTEN news; NOTIFY news, 'mine'")
		for i := range rounds {
			other.send(query("NOTIFY news, 'theirs'"))
			got = append(got, listener.query([]string{"NOTIFY news, 'mine'", "INSERT INTO posts VALUES (1)"}[i%2])...)
			other.succeeds()
		}
		for len(got.ofKind('A')) < 2*rounds+1 {
			got = append(got, listener.until('A')...)
		}
		for _, message := range got.ofKind('A') {
			n := decode[pgproto3.NotificationResponse](message)
			equal(t, "whether one that says "+n.Payload+" has the client's ID", n.PID == listener.key.ProcessID, n.Payload == "mine")
		}
	})
}
