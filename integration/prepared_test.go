package integration

import (
	"fmt"
	"strconv"
	"testing"
)

const (
	findFruit = "SELECT * FROM fruit WHERE id = $1"
)

func smallCache() table { return table{"max_prepared_statements": 4} }

// numbered returns n statements' Parse messages, and the messages that run them.
func numbered(n int) (parses, runs []message) {
	for i := range n {
		name := "n" + strconv.Itoa(i)
		parses = append(parses, parse(name, fmt.Sprintf("SELECT %d AS %s", i, name)))
		runs = append(runs, run(name))
	}
	return parses, runs
}

// onBothBackends runs the same batch here and on the other backend.
func onBothBackends(s *scriptRun, c *client, messages ...message) {
	c.batch(messages...)
	s.swapBackend()
	c.batch(messages...)
}

func TestPreparedStatementsBelongToTheirClient(t *testing.T) {
	compareAll(t, smallCache(), map[string]script{
		"across backends": func(s *scriptRun) {
			a := s.client()
			a.batch(parse("s", findFruit), parse("d", "TABLE fruit"))
			onBothBackends(s, a, run("s", "2"), describe("d"), run("s", "3"))
		},
		"one name with different texts": func(s *scriptRun) {
			a, b := s.client(), s.client()
			a.batch(parse("s", "SELECT 'for a'"))
			b.batch(parse("s", "SELECT 'for b', 2"))
			onBothBackends(s, a, run("s"))
			onBothBackends(s, b, run("s"))
			s.client().batch(run("s"))
		},
		"one text with different names and parameter types": func(s *scriptRun) {
			a := s.client()
			a.batch(parse("i", "SELECT $1", int8OID), parse("t", "SELECT $1", textOID), parse("u", "SELECT $1", textOID))
			onBothBackends(s, a, describe("i"), run("i", "007"), describe("t"), run("t", "007"), run("u", "008"))
		},
		"one text under different time zones": func(s *scriptRun) {
			const sql = "SELECT timestamptz '2024-06-01 12:00' AT TIME ZONE 'UTC'"
			a, b := s.client("TimeZone", "America/Lima"), s.client("TimeZone", "Asia/Kolkata")
			a.batch(parse("s", sql))
			b.batch(parse("s", sql))
			onBothBackends(s, a, run("s"))
			onBothBackends(s, b, run("s"))
		},
		"one text under different search paths": func(s *scriptRun) {
			a, b := s.client(), s.client()
			under := func(c *client, path string, messages ...message) {
				c.query("BEGIN; SET LOCAL search_path = " + path)
				c.batch(messages...)
				c.query("COMMIT")
			}
			under(a, "north", parse("s", "TABLE depot"), describe("s"))
			under(b, "south", parse("s", "TABLE depot"), describe("s"))
			for range 2 {
				under(a, "north", run("s"))
				under(b, "south", run("s"))
				s.swapBackend()
			}
		},
		"evicted statements come back": func(s *scriptRun) {
			a := s.client()
			parses, runs := numbered(11)
			a.batch(parses...)
			onBothBackends(s, a, runs...)
			a.batch(runs...)
		},
		"an eviction that was skipped": func(s *scriptRun) {
			a := s.client()
			parses, runs := numbered(9)
			a.batch(parses...)
			a.batch(append([]message{oneShot(divideByZero)}, runs...)...)
			a.batch(runs[8], runs[7], runs[0], runs[3])
		},
		"an eviction spares an open portal": func(s *scriptRun) {
			a := s.client()
			parses, _ := numbered(9)
			a.query("BEGIN")
			a.batch(parse("s", "TABLE fruit"), bind("s", "s"), execute("s", 1))
			a.batch(parses...)
			a.batch(execute("s", 1))
			a.query("COMMIT")
		},
	})
}

func TestTheUnnamedStatementBehavesAsDirect(t *testing.T) {
	compareAll(t, smallCache(), map[string]script{
		"it survives Sync and a change of backend": func(s *scriptRun) {
			a := s.client()
			a.batch(parse("", findFruit))
			s.client().batch(oneShot("SELECT $1 || ' is not for a'", "this"))
			onBothBackends(s, a, describe(""), run("", "1"))
		},
		"another client's is out of reach": func(s *scriptRun) {
			s.client().batch(parse("", "SELECT 'private'"))
			b := s.client()
			b.batch(run(""))
			b.batch(describe(""))
		},
		"a Query, a Close or a failed Parse ends it": func(s *scriptRun) {
			a := s.client()
			for _, ending := range [][]message{{query("SELECT 2")}, {closeStatement(""), syncMessage()}, {parse("", "SELEC"), syncMessage()}} {
				a.batch(parse("", "SELECT 1"))
				a.send(ending...)
				a.ready(1)
				onBothBackends(s, a, run(""))
			}
		},
		"a skipped Parse leaves it": func(s *scriptRun) {
			a := s.client()
			a.batch(parse("", "SELECT 'kept'"))
			a.batch(execute("absent", 0), parse("", "SELECT 'skipped'"))
			onBothBackends(s, a, run(""))
		},
	})
}

func TestStatementNamesBehaveAsDirect(t *testing.T) {
	compareAll(t, smallCache(), map[string]script{
		"a duplicate": func(s *scriptRun) {
			a := s.client()
			a.batch(parse("mine", "SELECT 1"))
			onBothBackends(s, a, oneShot("INSERT INTO events VALUES (1)"), parse("mine", "SELECT 2"), oneShot("SELECT 3"))
			a.batch(parse("mine", "SELECT 1"))
			a.batch(run("mine"), oneShot(countEvents))
		},
		"an unknown name aborts the transaction": func(s *scriptRun) {
			a := s.client()
			a.batch(describe("absent"))
			a.query("BEGIN", "INSERT INTO events VALUES (1)")
			a.batch(oneShot("SELECT 1"), run("absent"), oneShot("SELECT 2"))
			a.query("SELECT 3", "COMMIT", countEvents)
		},
		"errors use the client's name": func(s *scriptRun) {
			a := s.client()
			a.batch(parse("mine", findFruit))
			onBothBackends(s, a, run("mine", "1", "2"))
		},
		"Close": func(s *scriptRun) {
			a, b := s.client(), s.client()
			a.batch(parse("s", findFruit))
			b.batch(parse("s", findFruit))
			a.batch(closeStatement("s"), closeStatement("s"), run("s", "1"))
			a.batch(parse("s", "SELECT 'new'"), run("s"))
			onBothBackends(s, b, run("s", "1"))
		},
		"a skipped Close": func(s *scriptRun) {
			a := s.client()
			a.batch(parse("s", "SELECT 'old'"))
			a.batch(oneShot(divideByZero), closeStatement("s"), parse("s", "SELECT 'new'"))
			onBothBackends(s, a, run("s"))
		},
		"failed and skipped Parses": func(s *scriptRun) {
			a := s.client()
			a.send(parse("failed", "TABLE absent"), parse("skipped", "SELECT 1"), syncMessage(),
				run("failed"), syncMessage(), run("skipped"), syncMessage())
			a.ready(3)
			a.batch(parse("failed", "SELECT 2"), parse("skipped", "SELECT 1"))
			onBothBackends(s, a, run("failed"), run("skipped"))
		},
		"in an aborted transaction": func(s *scriptRun) {
			a := s.client()
			a.batch(parse("s", "SELECT 1"), parse("undo", "ROLLBACK"))
			s.swapBackend()
			a.query("BEGIN", divideByZero)
			a.batch(run("s"))
			a.batch(parse("late", "SELECT 1"))
			a.batch(run("undo"))
			a.batch(run("s"), run("late"))
		},
	})
}

func TestSQLDropsOnlyThatClientsStatements(t *testing.T) {
	scripts := map[string]script{
		"an unknown name": func(s *scriptRun) {
			s.client().batch(parse("s", "SELECT 1"))
			s.client().query("DEALLOCATE s", "BEGIN", "DEALLOCATE s", "SELECT 1", "ROLLBACK")
		},
		"a refused one drops nothing": func(s *scriptRun) {
			a := s.client()
			a.batch(parse("s", "SELECT 1"))
			a.query("BEGIN", "DISCARD ALL", "DEALLOCATE s", "DEALLOCATE ALL", "ROLLBACK")
			onBothBackends(s, a, run("s"))
		},
	}
	for _, sql := range []string{"DEALLOCATE s", `deallocate prepare "s";`, "DEALLOCATE ALL", "DISCARD ALL"} {
		for protocol, request := range map[string][]message{"simple": {query(sql)}, "extended": {oneShot(sql), syncMessage()}} {
			scripts[protocol+" "+sql] = func(s *scriptRun) {
				a, b := s.client(), s.client()
				a.batch(parse("s", findFruit), parse("t", "SELECT 't'"))
				b.batch(parse("s", findFruit))
				a.send(append(request, run("s", "1"), syncMessage())...)
				a.ready(2)
				onBothBackends(s, b, run("s", "2"))
				onBothBackends(s, a, run("t"))
				a.batch(parse("s", "SELECT 'new'"), run("s"))
			}
		}
	}
	compareAll(t, smallCache(), scripts)
}

func TestMigrationsNeedNoReconnect(t *testing.T) {
	const addColumn = "ALTER TABLE fruit ADD COLUMN ripe bool DEFAULT true"
	prepare := func(c *client) { c.batch(parse("s", findFruit), describe("s"), run("s", "1")) }
	compareAll(t, smallCache(), map[string]script{
		"new clients work and old ones get 0A000": func(s *scriptRun) {
			old, fresh := s.client(), s.client()
			prepare(old)
			onBothBackends(s, old, run("s", "1"))
			fresh.query(addColumn)
			prepare(fresh)
			for range 2 {
				equal(s.t, "the old client's error", old.batch(run("s", "1")).failure().Code, "0A000")
				fresh.batch(run("s", "2"))
				s.swapBackend()
			}
			old.batch(closeStatement("s"))
			prepare(old)
			onBothBackends(s, old, run("s", "3"))
		},
		"a backend that never saw the old shape refuses too": func(s *scriptRun) {
			a := s.client()
			prepare(a)
			a.query(addColumn)
			s.swapBackend()
			onBothBackends(s, a, run("s", "1"))
		},
		"a change that keeps the shape goes unnoticed": func(s *scriptRun) {
			a := s.client()
			prepare(a)
			a.query("ALTER TABLE fruit ALTER name SET NOT NULL")
			onBothBackends(s, a, run("s", "1"))
		},
		"a dropped table fails until it is back": func(s *scriptRun) {
			a := s.client()
			prepare(a)
			a.query("ALTER TABLE fruit RENAME TO stored")
			onBothBackends(s, a, run("s", "1"))
			s.client().batch(parse("s", findFruit))
			a.query("ALTER TABLE stored RENAME TO fruit")
			onBothBackends(s, a, run("s", "1"))
		},
	})
}

func TestABackendKeepsTheMostRecentlyUsedStatements(t *testing.T) {
	t.Parallel()
	c := startPooler(t, config{"pooler": {"default_pool_size": 1, "max_prepared_statements": 4, "track_session_state": false}}).connect()
	parses, runs := numbered(10)
	for i := range parses {
		c.send(parses[i], runs[i], runs[0], syncMessage())
		c.succeeds()
	}
	equal(t, "statements on the backend", c.value("SELECT string_agg(right(statement, 2), ' ' ORDER BY statement) FROM pg_prepared_statements"), "n0 n7 n8 n9")
}

func TestMaxPreparedStatementsZeroPassesNamesThrough(t *testing.T) {
	t.Parallel()
	c := startPooler(t, config{"pooler": {"max_prepared_statements": 0}}).connect()
	c.hold()
	equal(t, "result", c.batch(parse("mine", "SELECT 42"), run("mine")).value(), "42")
	equal(t, "name on the backend", c.value("SELECT name FROM pg_prepared_statements"), "mine")
}

func TestAKnownStatementIsPreparedWithNoFreeBackend(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	holder, c := p.connect(), p.connect()
	holder.batch(parse("s", findFruit))
	holder.hold()
	c.send(parse("s", findFruit), syncMessage())
	c.succeeds()
	holder.exec("COMMIT")
	equal(t, "result", c.batch(run("s", "2")).value(), "2")
}
