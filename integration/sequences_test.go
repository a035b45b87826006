package integration

import (
	"slices"
	"strconv"
	"testing"
)

const notYetDefined = "55000"

func sequenceReads() map[string]string {
	return map[string]string{"lastval": "SELECT lastval()", "currval": "SELECT currval('runs')"}
}

// startWithSerial starts a pooler with one backend, and a table whose inserts advance the sequence without naming it.
func startWithSerial(t *testing.T) *pooler {
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	p.db.admin.exec("ALTER TABLE events ALTER n SET DEFAULT nextval('runs')")
	return p
}

const insertSerial = "INSERT INTO events DEFAULT VALUES"

func TestAClientReadsItsOwnSequenceValue(t *testing.T) {
	each(t, sequenceReads(), func(t *testing.T, read string) {
		p := startWithSerial(t)
		a, b := p.connect(), p.connect()
		for protocol, send := range protocols() {
			for _, steps := range [][]string{{insertSerial}, {countedRun}, {"BEGIN", insertSerial}} {
				b.exec(insertSerial)
				for _, sql := range steps {
					send(a, sql)
				}
				equal(t, protocol+" after "+steps[0], send(a, read).value(), p.db.admin.value("SELECT last_value FROM runs"))
				a.exec("COMMIT")
			}
		}
	})
}

func TestAClientNeverReadsAnothersSequenceValue(t *testing.T) {
	each(t, sequenceReads(), func(t *testing.T, read string) {
		p := startWithSerial(t)
		writer := p.connect()
		for name, ask := range map[string]func(*client) replies{
			"simple":            func(c *client) replies { return c.query(read) },
			"extended":          func(c *client) replies { return c.batch(oneShot(read)) },
			"prepared":          func(c *client) replies { return c.batch(run("by_parse")) },
			"EXECUTE":           func(c *client) replies { return c.query("EXECUTE by_sql") },
			"in a transaction":  func(c *client) replies { return c.query("BEGIN", "SELECT 1", read, "ROLLBACK") },
			"later in a batch":  func(c *client) replies { return c.batch(oneShot("SELECT 1"), oneShot(read)) },
			"after a savepoint": func(c *client) replies { return c.query("BEGIN", "SAVEPOINT s", "ROLLBACK TO s; "+read, "ROLLBACK") },
			"in a DO block":     func(c *client) replies { return c.query("DO $$BEGIN PERFORM (" + read + "); END$$") },
		} {
			c := p.connect()
			c.batch(parse("by_parse", read))
			c.exec("PREPARE by_sql AS " + read)
			writer.exec(insertSerial)
			equal(t, name, ask(c).failure().Code, notYetDefined)
		}
	})
}

func TestAnOvertakenClientGetsItsOwnSequenceValueOrAnError(t *testing.T) {
	each(t, sequenceReads(), func(t *testing.T, read string) {
		p := startWithSerial(t)
		a, b := p.connect(), p.connect()
		for range 5 {
			own := a.value(countedRun)
			b.exec(insertSerial)
			if got := a.query(read); got.failure().Code != notYetDefined {
				equal(t, "the value", got.value(), own)
			}
		}
	})
}

// PHP's PDO drops its statement between the INSERT and the question for its value.
func TestASequenceValueOutlastsTheEndOfItsStatement(t *testing.T) {
	each(t, map[string]message{
		"DEALLOCATE": query("DEALLOCATE pdo_stmt_00000001"),
		"Close":      slices.Concat(closeStatement("pdo_stmt_00000001"), syncMessage()),
	}, func(t *testing.T, drop message) {
		p := startWithSerial(t)
		pdo, rival, holder := p.connect(), p.connect(), p.connect()
		for name, read := range sequenceReads() {
			// A backend waits only briefly, so a busy machine can cost a try.
			eventually(t, "the error from "+name, "", func() string {
				pdo.batch(parse("pdo_stmt_00000001", insertSerial))
				before, err := strconv.Atoi(holder.value("BEGIN; " + countedRun))
				must(t, err)
				pdo.send(run("pdo_stmt_00000001"), syncMessage())
				p.awaitPools("cl_waiting", 1)
				p.enqueue(rival, insertSerial, 2)
				holder.exec("COMMIT")
				pdo.succeeds()
				pdo.send(drop)
				pdo.succeeds()
				got := pdo.query(read)
				rival.succeeds()
				if got.failure().Code != notYetDefined {
					equal(t, name, got.value(), strconv.Itoa(before+1))
				}
				return got.failure().Code
			})
		}
	})
}
