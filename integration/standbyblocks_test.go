package integration

import (
	"testing"
)

const (
	readCounter = "SELECT n FROM counters WHERE id = 1"
	beginReport = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
)

// beginOnStandby leaves the client in a transaction that has read from a standby.
func (c cluster) beginOnStandby(who *client, sql string) {
	c.t.Helper()
	eventually(c.t, "the transaction's server", "standby", func() string {
		who.query("ROLLBACK", sql)
		return c.place(who.value(whereAmI))
	})
}

func TestEachNewSnapshotOfAClientOnAStandbyIsFresh(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "")
	p := c.startRouting(nil, table{"replica_wait": 0.5})
	chained, writer, late, describer, batcher := p.connect(), p.connect(), p.connect(), p.connect(), p.connect()
	shouting := p.with("default_transaction_isolation", "REPEATABLE READ").connect()
	describer.batch(parse("d", readCounter))
	for range 10 {
		describer.batch(run("d"))
	}
	for _, who := range []*client{chained, writer, late, batcher} {
		c.beginOnStandby(who, beginReport)
	}
	c.beginOnStandby(shouting, "BEGIN READ ONLY")
	chained.exec("SET app.kept = 'yes'")
	chained.exec("COMMIT AND CHAIN")
	late.exec("SELECT 1; COMMIT AND CHAIN")
	describer.exec(beginReport)
	describer.batch(describe("d"))
	c.pauseReplay()
	c.db.admin.exec("UPDATE counters SET n = 1")

	equal(t, "after COMMIT AND CHAIN", chained.value(readCounter), "1")
	equal(t, "what that committed", chained.value("SELECT current_setting('app.kept') || current_setting('transaction_read_only')"), "yeson")
	equal(t, "a write after COMMIT; BEGIN", outcomes(writer.query("COMMIT; BEGIN", "UPDATE counters SET n = 2 WHERE id = 2", "COMMIT")), "T T I")
	equal(t, "after an end within a request", outcomes(late.query(readCounter, "ROLLBACK")), "40001 E I")
	equal(t, "a level in capitals", shouting.value(readCounter), "0")
	equal(t, "a CASE in a batch", outcomes(batcher.batch(oneShot("SELECT CASE WHEN n = 0 THEN 1 END FROM counters"), oneShot(readCounter))), "T")
	equal(t, "after a Describe", describer.batch(run("d")).value(), "1")
}

func TestAChangeOfThePrimarysDefaultIsolationIsFollowed(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "")
	p := c.startRouting(nil, nil)
	reader := p.connect()
	c.db.admin.exec("ALTER SYSTEM SET default_transaction_isolation = 'repeatable read'")
	c.db.admin.exec("SELECT pg_reload_conf()")
	eventually(t, "the server of a read", "primary", func() string { return c.place(reader.value(whereAmI)) })
	reader.exec("BEGIN READ ONLY")
	equal(t, "the first read", reader.value(readCounter), "0")
	c.db.admin.exec("UPDATE counters SET n = 1")
	equal(t, "the second", reader.value(readCounter), "0")
}

func TestATransactionThatLeavesItsStandbyIsNotShed(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "")
	p := c.startRouting(table{"default_pool_size": 1}, table{"queue_delay_target": 0.02})
	reader, holder, other := p.connect(), p.connect(), p.connect()
	c.beginOnStandby(reader, "BEGIN READ ONLY")
	holder.hold()
	p.enqueue(reader, "SELECT random()", 1)
	equal(t, "a request that came later", outcomes(other.query("SELECT random()")), shedCode+" I")
	holder.exec("COMMIT")
	equal(t, "the transaction", outcomes(reader.ready(1)), "T")
}

func TestAStatementThatWaitsForItsStandbyCanBeCanceled(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "")
	p := c.startRouting(nil, table{"replica_wait": 60})
	reader := p.connect()
	c.beginOnStandby(reader, "BEGIN READ ONLY")
	c.pauseReplay()
	c.db.admin.exec("UPDATE counters SET n = 1")
	reader.send(query(readCounter))
	eventually(t, "clients with an unread request", 1, func() int { return len(p.show("ACTIVE_SOCKETS", "type", "C")) })
	reader.cancel()
	equal(t, "the outcome", outcomes(reader.ready(1)), "57014 E")
	equal(t, "the end", outcomes(reader.query("ROLLBACK")), "I")
}

func TestAWrongStatementCostsAStandbyOneBackend(t *testing.T) {
	t.Parallel()
	p := startCluster(t, "").startRouting(nil, nil)
	reader := p.connect()
	for range 5 {
		equal(t, "the outcome", outcomes(reader.query("SELECT nosuch FROM counters")), "42703 I")
	}
	equal(t, "refusals", p.stayed("standby_failed"), 1)
}
