package integration

import (
	"fmt"
	"strings"
	"testing"
)

const shedCode = "53000"

func (p *pooler) connectAs(application string) *client {
	p.t.Helper()
	return p.with("application_name", application).connect()
}

// servedOrder has two batch clients and then checkout queue behind a batch transaction, and returns who ran when.
func servedOrder(p *pooler) string {
	p.db.define("CREATE TABLE served (n serial, name text)")
	holder := p.connectAs("batch - 10.0.0.1:4000")
	waiters := []*client{p.connectAs("batch-17"), p.connectAs("batch@alpha"), p.connectAs("checkout")}
	holder.hold()
	for i, c := range waiters {
		p.enqueue(c, "INSERT INTO served (name) VALUES (current_setting('application_name'))", i+1)
	}
	holder.exec("COMMIT")
	for _, c := range waiters {
		c.succeeds()
	}
	return p.db.admin.value("SELECT string_agg(name, ' ' ORDER BY n) FROM served")
}

func TestTheQueuePolicySaysWhoIsNext(t *testing.T) {
	type policy struct {
		settings table
		want     string
	}
	each(t, map[string]policy{
		"fair by default": {table{"default_pool_size": 1}, "checkout batch-17 batch@alpha"},
		"fifo":            {table{"default_pool_size": 1, "queue_policy": "fifo"}, "batch-17 batch@alpha checkout"},
	}, func(t *testing.T, c policy) {
		p := startPooler(t, config{"pooler": c.settings})
		equal(t, "the order", servedOrder(p), c.want)
		equal(t, "rows for the batch clients", len(p.show("APPLICATIONS", "application", "batch")), 1)
	})
}

func TestAMaximumAndAReservationReloadLive(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 4}, `applications."batch*"`: {"max_server_connections": 1}})
	checkout := p.connectAs("checkout")
	var batch []*client
	for _, name := range []string{"batch-mail", "batch-reports", "batch-export", "batch-index"} {
		batch = append(batch, p.connectAs(name))
	}
	p.db.closeGate()
	for _, c := range batch {
		c.send(query(throughGate))
	}
	p.db.awaitAtGate(1)
	p.awaitPools("cl_waiting", 3)
	hasValues(t, p.showOne("APPLICATIONS", "application", "batch*"), row{"active": "1", "waiting": "3", "max_server_connections": "1"})

	p.configure(config{"pooler": {"default_pool_size": 4}, "applications.checkout": {"reserved_server_connections": 1}})
	p.console().exec("RELOAD")
	p.db.awaitAtGate(3)
	equal(t, "checkout's answer beside the flood", checkout.value("SELECT 1"), "1")
	p.awaitPools("cl_waiting", 1)
	equal(t, "batch queries running", p.db.backends("wait_event = 'advisory'"), 3)
	p.db.openGate()
	for _, c := range batch {
		c.succeeds()
	}
}

func TestAnApplicationsTimeoutNamesItsMaximum(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"applications.batch": {"max_server_connections": 1, "query_wait_timeout": 0.2}})
	holder, waiter := p.connectAs("batch"), p.connectAs("batch")
	holder.hold()
	waiter.send(query(countedRun))
	failure := waiter.untilClosed().failure()
	contains(t, failure.Message+failure.Hint, "query_wait_timeout", `"batch" holds all 1 of its max_server_connections`)
	p.db.assertNothingRan()
}

// outcomes lists each error's code and each ReadyForQuery's status.
func outcomes(got replies) string {
	var words []string
	for _, r := range got {
		switch r.kind {
		case 'E':
			words = append(words, replies{r}.failure().Code)
		case 'Z':
			words = append(words, string(r.body))
		}
	}
	return strings.Join(words, " ")
}

func TestAShedRequestNeverRanAndItsClientStays(t *testing.T) {
	type pipeline struct {
		messages []message
		want     string
	}
	const failedBlock = "T " + shedCode + " E I"
	each(t, map[string]pipeline{
		"a query":        {[]message{query(countedRun)}, shedCode + " I"},
		"two in a row":   {[]message{query(countedRun), oneShot(countedRun), oneShot(countedRun), syncMessage()}, shedCode + " I " + shedCode + " I"},
		"a transaction":  {[]message{query("BEGIN"), query(countedRun), query("COMMIT")}, failedBlock},
		"as JDBC begins": {[]message{oneShot("BEGIN"), oneShot(countedRun), syncMessage(), query("COMMIT")}, shedCode + " E I"},
		"a named BEGIN":  {[]message{parse("b", "BEGIN"), run("b"), syncMessage(), query("ROLLBACK")}, shedCode + " E I"},
		"BEGIN and more": {[]message{query("BEGIN; " + countedRun), query("COMMIT")}, shedCode + " E I"},
	}, func(t *testing.T, c pipeline) {
		p := startPooler(t, config{"pooler": {"default_pool_size": 1, "defer_begin": false}, "databases.app": {"queue_delay_target": 0.02}})
		holder, shop := p.connectAs("shop"), p.connectAs("shop")
		holder.hold()
		shop.send(c.messages...)
		got := shop.ready(len(strings.Fields(c.want)) - strings.Count(c.want, shedCode))
		equal(t, "outcomes", outcomes(got), c.want)
		equal(t, "severity", got.failure().Severity, "ERROR")
		contains(t, got.failure().Message, "did not run")

		equal(t, "the transaction that had begun", holder.value("SELECT 1; COMMIT"), "1")
		equal(t, "the client's next query", shop.value("SELECT 2"), "2")
		p.db.assertNothingRan()
		hasValues(t, p.showOne("APPLICATIONS", "application", "shop"), row{"shed": fmt.Sprint(strings.Count(c.want, shedCode))})
		contains(t, p.log(), "its stale requests are shed")
	})
}

func TestAPauseShedsNothing(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1, "queue_delay_target": 0.02}})
	waiters := []*client{p.connect(), p.connect(), p.connect()}
	p.console().exec("PAUSE")
	for i, c := range waiters {
		p.enqueue(c, "SELECT pg_sleep(0.3)", i+1)
	}
	eventually(t, "the wait is long", true, func() bool { return p.showOne("POOLS", "database", "app")["maxwait"] != "0" })
	p.console().exec("RESUME")
	for _, c := range waiters {
		c.succeeds()
	}
}

func TestTheViewsShowWhoCrowdsOutWhom(t *testing.T) {
	t.Parallel()
	web := fmt.Sprintf("%s:%d", loopback, freePort(t))
	p := startPooler(t, config{"pooler": {"default_pool_size": 1, "queue_policy": "fifo", "http_addr": web}})
	batch, checkout := p.connectAs("batch"), p.connectAs("checkout")
	batch.hold()
	p.enqueue(checkout, "SELECT 1", 1)
	eventually(t, "the diagnosis", "crowded", func() string { return p.showOne("ADVICE", "database", "app")["diagnosis"] })
	advice := p.showOne("ADVICE", "database", "app")
	contains(t, advice["setting"]+advice["action"]+advice["evidence"], "queue_policy", "reserved_server_connections", `"batch" has had`, `"checkout" waited`)
	contains(t, metricsPage(t, web),
		`pooler_application_waiting_clients{application="checkout",database="app",user="app"} 1`,
		`pooler_application_server_connections{application="batch",database="app",user="app"} 1`)
}
