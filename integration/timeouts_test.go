package integration

import (
	"testing"
	"time"
)

// shortTimeout is the value of the timeout under test.
const shortTimeout = 400 * time.Millisecond

// notEarly fails if steps, which start a timeout and wait for it, take less than shortTimeout.
func notEarly(t *testing.T, steps func()) {
	t.Helper()
	start := time.Now()
	steps()
	if took := time.Since(start); took < shortTimeout {
		t.Fatalf("the timeout of %v fired after %v", shortTimeout, took)
	}
}

func startWithTimeout(t *testing.T, setting string) *pooler {
	t.Helper()
	t.Parallel()
	return startPooler(t, config{"pooler": {setting: shortTimeout.Seconds(), "default_pool_size": 1}})
}

// outlastTimeout is a query that takes longer than the timeout.
const outlastTimeout = "SELECT pg_sleep(0.6)"

func TestQueryWaitTimeoutEndsAWaiterWhoseQueryNeverRuns(t *testing.T) {
	p := startWithTimeout(t, "query_wait_timeout")
	holder, c := p.connect(), p.connect()
	holder.hold()
	notEarly(t, func() {
		c.send(query(countedRun))
		c.dies("57014", "query_wait_timeout")
	})
	holder.exec("COMMIT")
	holder.exec("SELECT 1")
	p.db.assertNothingRan()
	p.awaitLog("query_wait_timeout")
}

func TestQueryTimeoutEndsTheClientAndItsQuery(t *testing.T) {
	p := startWithTimeout(t, "query_timeout")
	idle, c := p.connect(), p.connect()
	idle.exec("SELECT 1")
	p.db.closeGate()
	notEarly(t, func() {
		c.send(query(throughGate))
		c.dies("57014", "query_timeout")
	})
	p.db.awaitAtGate(0)
	idle.exec("SELECT 1")
	p.awaitLog("query_timeout")
}

func TestClientIdleTimeoutSparesARunningQuery(t *testing.T) {
	p := startWithTimeout(t, "client_idle_timeout")
	c := p.connect()
	c.exec(outlastTimeout)
	notEarly(t, func() {
		c.exec("SELECT 1")
		c.dies("57P05", "client_idle_timeout")
	})
	p.awaitLog("client_idle_timeout")
}

func TestIdleTransactionTimeoutRollsBackAndFreesTheSlot(t *testing.T) {
	p := startWithTimeout(t, "idle_transaction_timeout")
	idle, c := p.connect(), p.connect()
	c.hold()
	c.exec(outlastTimeout)
	notEarly(t, func() {
		c.exec("INSERT INTO events VALUES (1)")
		c.dies("25P03", "idle_transaction_timeout")
	})
	equal(t, "rows stored", idle.value(countEvents), "0")
	p.awaitLog("idle_transaction_timeout")
}

func TestClientLoginTimeoutClosesOnlyUnfinishedLogins(t *testing.T) {
	p := startWithTimeout(t, "client_login_timeout")
	loggedIn := p.connect()
	for _, sent := range []message{nil, p.startupMessage()[:10]} {
		notEarly(t, func() {
			c := p.dial()
			c.send(sent)
			c.untilClosed()
		})
	}
	loggedIn.exec("SELECT 1")
	p.awaitLog("client_login_timeout")
}

func TestServerIdleTimeoutClosesAnUnusedBackend(t *testing.T) {
	p := startWithTimeout(t, "server_idle_timeout")
	c := p.connect()
	notEarly(t, func() {
		c.exec("SELECT 1")
		p.db.awaitBackends("true", 0)
	})
	c.exec("SELECT 1")
	p.awaitLog("idle")
}

func TestServerLifetimeReplacesABackendBetweenTransactions(t *testing.T) {
	p := startWithTimeout(t, "server_lifetime")
	var c *client
	notEarly(t, func() {
		c = p.connect()
		first := c.backendPID()
		eventually(t, "the backend was replaced", true, func() bool { return c.backendPID() != first })
	})
	held := c.hold()
	c.exec(outlastTimeout)
	equal(t, "backend inside the transaction", c.backendPID(), held)
	c.exec("COMMIT")
	p.db.awaitBackends("pid = "+held, 0)
	p.awaitLog("lifetime")
}

func TestServerCheckDelayDecidesWhetherAnIdleBackendIsTested(t *testing.T) {
	t.Parallel()
	checks := func(delay float64) config {
		return config{"pooler": {"server_check_query": countedRun, "server_check_delay": delay}}
	}
	trusting := startPooler(t, checks(3600))
	trusting.connect().query("SELECT 1", "SELECT 2")
	trusting.db.assertNothingRan()

	p := startPooler(t, checks(shortTimeout.Seconds()))
	c := p.connect()
	c.exec("SELECT 1")
	p.db.awaitBackends("(state_change < now() - interval '1 s' OR query LIKE '%nextval%')", 1)
	equal(t, "the check ran first", c.value("SELECT is_called FROM runs"), "t")
}
