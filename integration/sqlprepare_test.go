package integration

import "testing"

func TestSQLPrepareFollowsItsClient(t *testing.T) {
	const prepare = "PREPARE s (int) AS SELECT name FROM fruit WHERE id = $1"
	compareAll(t, smallCache(), inBothProtocols(map[string][]string{
		"PREPARE":              {prepare},
		"in any spelling":      {`/* first */ prepare S(integer)as select $1, ';' -- last`, `PREPARE "S" AS SELECT 'capital'`},
		"among statements":     {"SELECT 1; " + prepare + "; EXECUTE s (1); SELECT 2"},
		"in a DO block":        {"DO $$BEGIN EXECUTE '" + prepare + "'; END$$"},
		"twice":                {prepare, "PREPARE s AS SELECT 'second'"},
		"failing":              {"PREPARE s AS TABLE absent"},
		"despite a rollback":   {"BEGIN", prepare, "ROLLBACK"},
		"not after a failure":  {"BEGIN", divideByZero, prepare, "ROLLBACK"},
		"DEALLOCATE":           {prepare, "DEALLOCATE PREPARE s", "DEALLOCATE s"},
		"DEALLOCATE ALL":       {prepare, "DEALLOCATE ALL"},
		"DISCARD ALL":          {prepare, "DISCARD ALL"},
		"replaced":             {prepare, "DEALLOCATE s", "PREPARE s (int) AS SELECT -$1"},
		"with a setting in it": {"PREPARE s (int) AS SELECT set_config('app.tenant', $1::text, false)"},
	}, func(s *scriptRun, steps func(*client)) {
		a, b := s.client(), s.client()
		b.query("PREPARE s (int) AS SELECT 'the other client', $1")
		steps(a)
		s.swapBackend()
		s.everywhere("EXECUTE s (2)", a, b, s.client())
		s.everywhere(showTenant, b, a)
	}))
}

func TestSQLAndProtocolStatementsShareOneNamespace(t *testing.T) {
	compareAll(t, smallCache(), map[string]script{
		"Bind finds a PREPARE": func(s *scriptRun) {
			a := s.client()
			a.query("PREPARE s (int) AS " + findFruit)
			s.swapBackend()
			onBothBackends(s, a, describe("s"), run("s", "2"))
			a.batch(closeStatement("s"))
			s.everywhere("EXECUTE s (2)", a)
		},
		"EXECUTE finds a Parse": func(s *scriptRun) {
			a := s.client()
			a.batch(parse("s", findFruit, int8OID))
			s.everywhere("EXECUTE s (2)", a, s.client())
			a.query("DEALLOCATE s")
			onBothBackends(s, a, run("s", "2"))
		},
		"a name is taken for both": func(s *scriptRun) {
			a := s.client()
			a.query("PREPARE by_sql AS SELECT 1")
			a.batch(parse("by_parse", "SELECT 2"))
			s.swapBackend()
			a.batch(parse("by_sql", "SELECT 3"))
			a.query("PREPARE by_parse AS SELECT 4", "EXECUTE by_sql", "EXECUTE by_parse")
		},
		"EXPLAIN and CREATE TABLE AS": func(s *scriptRun) {
			a := s.client()
			a.query("PREPARE s (int) AS " + findFruit)
			s.swapBackend()
			s.everywhere("EXPLAIN (COSTS OFF) EXECUTE s (2)", a)
			a.query("CREATE TABLE picked AS EXECUTE s (3)", "TABLE picked")
		},
		"more than a backend keeps": func(s *scriptRun) {
			a, names := s.client(), []string{"a", "b", "c", "d", "e", "f", "g"}
			for _, name := range names {
				a.query("PREPARE " + name + " AS SELECT '" + name + "'")
			}
			for _, name := range names {
				s.everywhere("EXECUTE "+name, a)
			}
		},
	})
}

func TestPgPreparedStatementsHasTheRealTextAndTypes(t *testing.T) {
	const list = "SELECT name, statement, parameter_types FROM pg_prepared_statements WHERE name IN ('typed', 'inferred', 'by_sql') ORDER BY 1"
	prepare := func(c *client) {
		c.batch(parse("typed", findFruit, int8OID), parse("inferred", "SELECT $1 || name FROM fruit"), run("typed", "1"))
		c.query("PREPARE by_sql (int) AS " + findFruit)
	}
	compareAll(t, nil, map[string]script{
		"prepared in the transaction": func(s *scriptRun) {
			a := s.client()
			a.query("BEGIN")
			prepare(a)
			a.query(list, "DEALLOCATE typed", list, "COMMIT")
		},
		"prepared on another backend": func(s *scriptRun) {
			a, b := s.client(), s.client()
			prepare(a)
			s.swapBackend()
			a.query("BEGIN")
			a.batch(oneShot(list))
			a.query(list, "COMMIT")
			b.query("BEGIN", list, "COMMIT")
		},
	})
}
