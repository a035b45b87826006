package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestActivityShowsWhoRunsWaitsAndHolds(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 2}})
	holder, runner, waiter := p.connectAs("holder"), p.connectAs("runner"), p.connectAs("waiter")
	p.connectAs("idle").exec("SELECT 1")
	backend := holder.hold()
	holder.exec("SELECT 'secret'")
	p.db.closeGate()
	runner.send(query(throughGate))
	p.db.awaitAtGate(1)
	p.enqueue(waiter, "SELECT 12345 AS queued", 1)

	of := func(name string) row { return p.showOne("ACTIVITY", "application_name", name) }
	equal(t, "rows", len(p.show("ACTIVITY", "database", "app")), 3)
	hasValues(t, of("holder"), row{
		"state": "idle in transaction", "statement": "SELECT ?", "server_pid": backend, "login_pid": fmt.Sprint(holder.key.ProcessID),
		"id": p.showOne("CLIENTS", "application_name", "holder")["id"], "addr": loopback,
	})
	hasValues(t, of("waiter"), row{"state": "waiting", "statement": "SELECT ? AS queued"})
	hasValues(t, of("runner"), row{"state": "active"})
	contains(t, of("runner")["statement"], "pg_advisory")
	eventually(t, "the holder's ages have grown", true, func() bool {
		return figure(t, of("holder"), "state_seconds") > 0 && figure(t, of("holder"), "transaction_seconds") > 0
	})

	p.console().exec("CANCEL_CLIENT " + of("waiter")["id"])
	equal(t, "waiter", outcomes(waiter.ready(1)), "57014 I")
	p.console().exec("CANCEL_CLIENT " + of("runner")["id"])
	equal(t, "runner", outcomes(runner.ready(1)), "57014 I")
	contains(t, p.console().query("CANCEL_CLIENT 999999").failure().Message, "not found")
}

func TestKillUserEndsOnlyThatUsersClients(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	idle, busy, spared := p.as("postgres").connect(), p.as("postgres").connect(), p.connect()
	busy.hold()
	p.console().exec("KILL_USER postgres")
	idle.dies("57P01", "admin forced")
	busy.dies("57P01", "admin forced")
	equal(t, "another user's query", spared.value("SELECT 1"), "1")
	contains(t, p.console().query("KILL_USER postgres").failure().Message, `no client of user "postgres"`)
}

func TestQueriesAddUpByFingerprint(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	c, waiter := p.connect(), p.connect()
	of := func(statement string) row { return p.showOne("QUERIES", "statement", statement) }
	c.query("SELECT 6 / 2", "select  7/0 -- secret", "SELECT 8 / 4;", "SELECT pg_sleep(0.05)")
	hasValues(t, of("SELECT ? / ?"), row{"calls": "3", "errors": "1"})
	sleep := of("SELECT pg_sleep(?)")
	equal(t, "the sleep's times are long enough", figure(t, sleep, "backend_seconds") >= 0.05 && figure(t, sleep, "p50_ms") > 45, true)

	c.batch(parse("s", "SELECT 1 / $1::int"))
	c.batch(run("s", "1"), run("s", "2"), oneShot("SELECT $1::text", "secret"))
	c.batch(run("s", "0"))
	c.batch(parse("", "SELECT nosuch"))
	hasValues(t, of("SELECT ? / $1::int"), row{"calls": "3", "errors": "1"})
	hasValues(t, of("SELECT $1::text"), row{"calls": "1", "errors": "0"})
	hasValues(t, of("SELECT nosuch"), row{"calls": "1", "errors": "1"})

	c.query("CREATE TEMP TABLE once (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	c.batch(oneShot("INSERT INTO once VALUES (1), (1)"))
	hasValues(t, of("INSERT INTO once VALUES (?)"), row{"calls": "1", "errors": "1"})
	c.query("DROP TABLE once", "BEGIN", "SELECT 'starts' AS first", "SELECT 2 AS second")
	p.enqueue(waiter, "SELECT 3 AS queued", 1)
	eventually(t, "the open transaction's idle time shows", true, func() bool {
		return figure(t, of("SELECT ? AS first"), "idle_in_transaction_seconds") > 0.01
	})
	c.exec("COMMIT")
	waiter.succeeds()
	hasValues(t, of("SELECT ? AS second"), row{"idle_in_transaction_seconds": "0"})
	equal(t, "the waiter's wait shows", figure(t, of("SELECT ? AS queued"), "wait_seconds") > 0, true)
	equal(t, "a value is shown", strings.Contains(fmt.Sprint(p.show("QUERIES", "database", "app")), "secret"), false)
}

func TestQueriesCountEachPipelinedRequestOnce(t *testing.T) {
	t.Parallel()
	const clients, rounds = 8, 30
	p := startPooler(t, config{"pooler": {"default_pool_size": 1, "pipeline_depth": 8}})
	var all []*client
	for range clients {
		all = append(all, p.connect())
	}
	for round := range rounds {
		for i, c := range all {
			c.send([][]message{{query(fmt.Sprint("SELECT ", round))}, {oneShot("SELECT 1"), syncMessage()}}[i%2]...)
		}
		for _, c := range all {
			c.succeeds()
		}
	}
	hasValues(t, p.showOne("QUERIES", "statement", "SELECT ?"), row{"calls": fmt.Sprint(clients * rounds), "errors": "0"})
}

func TestASlowTransactionIsLoggedWithItsTimesApartAndNoValue(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1, "log_min_duration": "200ms", "log_format": "json"}})
	holder, waiter := p.connectAs("holder"), p.connectAs("waiter")
	holder.exec("BEGIN; SELECT 1")
	p.enqueue(waiter, "SELECT 'secret'::int", 1)
	holder.query("SELECT pg_sleep(0.25), $$secret$$ /* secret */", "COMMIT")
	waiter.ready(1)

	type entry struct {
		Msg, Application, Statement, Sqlstate string
		Wait                                  float64 `json:"wait_ms"`
		Server                                float64 `json:"server_ms"`
	}
	logged := map[string]entry{}
	eventually(t, "slow transactions", 2, func() int {
		for line := range strings.Lines(p.log()) {
			if e := (entry{}); json.Unmarshal([]byte(line), &e) == nil && e.Msg == "slow transaction" && e.Statement != "" {
				logged[e.Application] = e
			}
		}
		return len(logged)
	})
	if e := logged["holder"]; e.Server < 250 || e.Statement != "SELECT pg_sleep(?), ?" {
		t.Errorf("the holder's: %+v", e)
	}
	if e := logged["waiter"]; e.Wait < 250 || e.Sqlstate != "22P02" {
		t.Errorf("the waiter's: %+v", e)
	}
	equal(t, "a value is logged", p.hasLogged("secret"), false)
}
