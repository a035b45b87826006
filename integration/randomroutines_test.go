package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// A generated routine may use those before it, so calls nest up to this deep.
const randomRoutines = 8

// routineSteps are PL/pgSQL statements that change state, or only seem to.
func routineSteps() []string {
	return []string{
		"SET work_mem = '8MB'", "SET LOCAL work_mem = '9MB'", "SET lock_timeout = '13s'", "RESET lock_timeout",
		"SET app.tenant = 'd'", "PERFORM set_config('app.tenant', 'e', false)", "PERFORM set_config('app.tenant', 'brief', true)",
		"EXECUTE 'SET app.region = south'", "EXECUTE format('SET app.region = %L', 'west')", "SET TIME ZONE 'America/Lima'",
		"SET ROLE app", "RESET ROLE", "LISTEN x", "LISTEN y",
		"PERFORM pg_try_advisory_lock(1)", "PERFORM pg_advisory_unlock_all()", "PERFORM pg_try_advisory_xact_lock(1)",
		"CREATE TEMP TABLE IF NOT EXISTS scratch (n int)", "EXECUTE 'DECLARE held CURSOR WITH HOLD FOR SELECT generate_series(1, 50)'",
		"BEGIN SET app.tenant = 'undone'; RAISE 'caught'; EXCEPTION WHEN raise_exception THEN END", "NULL", "NULL",
	}
}

// routineUses has the statements that reach function n: itself, and its procedure, view and two triggers.
func routineUses(n int) (uses []string) {
	for _, format := range []string{"SELECT f%d()", "CALL p%d()", "SELECT n FROM v%d", "INSERT INTO now%d VALUES (1)", "INSERT INTO later%d VALUES (1)"} {
		uses = append(uses, fmt.Sprintf(format, n))
	}
	return uses
}

// function defines or replaces function n, which takes a step of its own, uses an earlier function, or both.
func (g generator) function(n int) string {
	body := g.oneOf(routineSteps()...)
	if n > 0 {
		use := g.oneOf(routineUses(max(0, n-1-g.IntN(3)))...)
		use = g.oneOf(strings.Replace(use, "SELECT", "PERFORM", 1), "EXECUTE '"+use+"'")
		body = g.oneOf(body, use, use, body+"; "+use)
	}
	return fmt.Sprintf("CREATE OR REPLACE FUNCTION f%d() RETURNS int LANGUAGE plpgsql AS $$BEGIN %s; RETURN 1; END$$;", n, body)
}

// waysToAFunction defines the objects of routineUses, given the function's number.
const waysToAFunction = `
	CREATE PROCEDURE p%[1]d() BEGIN ATOMIC SELECT f%[1]d(); END;
	CREATE VIEW v%[1]d AS SELECT f%[1]d() AS n;
	CREATE FUNCTION t%[1]d() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM f%[1]d(); RETURN NEW; END$$;
	CREATE TABLE now%[1]d (n int); CREATE TRIGGER t BEFORE INSERT ON now%[1]d FOR EACH ROW EXECUTE FUNCTION t%[1]d();
	CREATE TABLE later%[1]d (n int);
	CREATE CONSTRAINT TRIGGER t AFTER INSERT ON later%[1]d INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION t%[1]d();`

// randomRoutineScript defines the routines before the first round, and replaces one before each of the others.
func randomRoutineScript(seed uint64) script {
	return func(s *scriptRun) {
		var uses []string
		for n := range randomRoutines {
			uses = append(uses, routineUses(n)...)
		}
		g := newGenerator(seed, slices.Concat(stateTexts(), uses), append(stateRequests(), simpleQuery(40, uses...), simpleQuery(20, showSettings)))
		migrate := func(ddl, rest string) {
			s.note("-- %s", ddl)
			s.clients[0].exec("SET LOCAL ROLE app; SET LOCAL search_path = public;" + ddl + rest)
		}
		g.playRounds(s, func(round int) {
			if round > 0 {
				migrate(g.function(g.IntN(randomRoutines)), "")
				return
			}
			for n := range randomRoutines {
				migrate(g.function(n), fmt.Sprintf(waysToAFunction, n))
			}
			// The COPY requests write to this table.
			migrate(fmt.Sprintf("CREATE TRIGGER t AFTER INSERT ON events EXECUTE FUNCTION t%d()", g.IntN(randomRoutines)), "")
		})
	}
}

func TestRandomScriptsWithRoutinesBehaveAsDirect(t *testing.T) {
	compareSeeds(t, "other", randomRoutineScript)
}
