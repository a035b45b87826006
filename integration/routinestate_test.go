package integration

import (
	"fmt"
	"testing"
)

func TestAFunctionsSettingsAndRolesObeyTransactions(t *testing.T) {
	code := hiddenChanges + ";" +
		plpgsql("forget()", "RESET app.tenant") + plpgsql("forget_all()", "RESET ALL") + plpgsql("resign()", "RESET ROLE") +
		plpgsql("brief()", "SET LOCAL app.tenant = 'brief'; PERFORM set_config('work_mem', '7MB', true)") +
		plpgsql("caught()", "SET app.region = 'north'; BEGIN SET app.tenant = 'undone'; RAISE 'oops'; EXCEPTION WHEN OTHERS THEN END") +
		plpgsql("maybe(local bool)", "PERFORM set_config('app.tenant', 'a', local)")
	compareWithCode(t, nil, code, inBothProtocols(map[string][]string{
		"a built-in setting": {"SELECT tune()"},
		"a role":             {"SELECT become()"},
		"RESET":              {"SET app.tenant = 'a'", "SET ROLE app", "SELECT forget()", "SELECT resign()"},
		"RESET ALL":          {"SET app.tenant = 'a'", "SET lock_timeout = 900", "SELECT forget_all()"},
		"commit":             {"BEGIN", "SELECT enter('a')", "SELECT 1", "COMMIT"},
		"rollback":           {"SELECT enter('kept')", "BEGIN", "SELECT tune(), enter('undone'), become()", "ROLLBACK"},
		"savepoint":          {"BEGIN", "SELECT enter('kept')", "SAVEPOINT s", "SELECT enter('undone')", "ROLLBACK TO s", "COMMIT"},
		"an exception":       {"SELECT caught()"},
		"local":              {"SELECT enter('kept')", "SELECT brief()"},
		"local by argument":  {"SELECT maybe(false)"},
	}, besideABystander))
}

func TestAFunctionIsNoticedHoweverItIsSent(t *testing.T) {
	const enter = "SELECT set_tenant($1)"
	scripts := map[string]script{}
	for name, steps := range map[string]func(*scriptRun, *client){
		"COPY":          func(_ *scriptRun, c *client) { c.send(query(copyIn), copyData("1\n"), copyDone()); c.ready(1) },
		"extended COPY": func(_ *scriptRun, c *client) { c.batch(oneShot(copyIn), copyData("1\n"), copyDone()) },
		"Parse": func(s *scriptRun, c *client) {
			c.batch(parse("s", enter))
			s.swapBackend()
			c.batch(run("s", "a"))
		},
		"SQL PREPARE": func(s *scriptRun, c *client) {
			c.query("PREPARE s AS " + enter)
			s.swapBackend()
			c.query("EXECUTE s ('a')")
		},
		"EXECUTE of a Parse": func(_ *scriptRun, c *client) { c.batch(parse("s", enter)); c.query("EXECUTE s ('a')") },
		"Bind of a PREPARE":  func(_ *scriptRun, c *client) { c.query("PREPARE s AS " + enter); c.batch(run("s", "a")) },
		"EXECUTE's argument": func(_ *scriptRun, c *client) { c.query("PREPARE s (text) AS SELECT $1", "EXECUTE s (set_tenant('a'))") },
		"a cursor": func(_ *scriptRun, c *client) {
			c.query("BEGIN", "DECLARE c CURSOR FOR SELECT set_tenant('a')", "FETCH c", "COMMIT")
		},
		"a pipeline": func(_ *scriptRun, c *client) {
			c.send(oneShot("SELECT 1"), oneShot(enter, "first"), syncMessage(), query(showTenant),
				oneShot(enter, "a"), syncMessage(), oneShot(enter, "undone"), oneShot(divideByZero), syncMessage())
			c.ready(4)
		},
		"FunctionCall": func(s *scriptRun, c *client) {
			var oid uint32
			_, err := fmt.Sscan(s.db.admin.value("SELECT 'set_tenant'::regproc::oid"), &oid)
			must(s.t, err)
			c.send(call(oid, "a"))
			c.ready(1)
		},
		"a deferred trigger at COMMIT": func(_ *scriptRun, c *client) { c.query("BEGIN", "DELETE FROM fruit", showTenant, "COMMIT") },
		"another encoding": func(_ *scriptRun, c *client) {
			c.query("SET client_encoding = LATIN1", "BEGIN", "SELECT caf\xe9()", "ROLLBACK", "SELECT caf\xe9()")
		},
	} {
		scripts[name] = func(s *scriptRun) {
			besideABystander(s, func(c *client) { steps(s, c) })
			equal(s.t, "the tenant", s.clients[0].value(showTenant), "a")
		}
	}
	compareWithCode(t, nil, auditEvents+plpgsql("café()", "SET app.tenant = 'a'")+
		"CREATE CONSTRAINT TRIGGER audit AFTER DELETE ON fruit INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION audit()", scripts)
}

// The pooler follows a RESET with a statement of its own, so the commit comes later than the client's last statement.
func TestADeferredTriggerIsHeardAfterAReset(t *testing.T) {
	each(t, map[string]string{"a notice": "RAISE NOTICE 'late'", "an error": "RAISE 'late'", "a setting": "SET app.tenant = 'a'"},
		func(t *testing.T, body string) {
			compare(startWithCode(t, nil, "CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN "+body+`; RETURN NEW; END$$;
				CREATE CONSTRAINT TRIGGER late AFTER INSERT ON events INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION late()`), func(s *scriptRun) {
				a := s.client("options", "-c app.tenant=home")
				a.query("INSERT INTO events VALUES (1); RESET app.tenant")
				s.everywhere(showTenant, a)
			})
		})
}

func TestWhatAFunctionHoldsPinsItsCaller(t *testing.T) {
	kinds := pinKinds()
	kinds["statement"] = pin{"prepared statement", "PREPARE s AS SELECT 7", "EXECUTE s", "DEALLOCATE s"}
	each(t, kinds, func(t *testing.T, kind pin) {
		p := startWithCode(t, nil, plpgsql("inner_take()", "EXECUTE '"+kind.take+"'")+plpgsql("take()", "PERFORM inner_take()")+
			plpgsql("give_back()", "EXECUTE '"+kind.release+"'"))
		owner, bystander := p.connect(), p.connect()
		for protocol, send := range protocols() {
			equal(t, protocol, send(owner, "SELECT take()").failure().Message, "")
			backend := owner.backendPID()
			equal(t, "the bystander got the pinned backend", bystander.backendPID() == backend, false)
			hasValues(t, p.showOne("PINS", "user", "other"), row{"reason": kind.reason, "server_pid": backend})
			equal(t, "rows for the owner", len(owner.exec(kind.use).rows()), 1)
			equal(t, protocol, send(owner, "SELECT give_back()").failure().Message, "")
			p.awaitNoPin()
		}
	})
}

func TestAFunctionWhoseStateEndsWithTheTransactionPinsNothing(t *testing.T) {
	code := plpgsql("guard()", "PERFORM pg_advisory_xact_lock(7)") + plpgsql("stage()", "CREATE TEMP TABLE scratch () ON COMMIT DROP") +
		plpgsql("borrow()", "PERFORM pg_advisory_lock(7); PERFORM pg_advisory_unlock(7)")
	compareWithCode(t, table{"max_pinned_connections": 0}, code, inBothProtocols(map[string][]string{
		"three kinds": {"SELECT guard()", "SELECT stage()", "SELECT borrow()"},
	}, func(s *scriptRun, steps func(*client)) {
		a := s.client()
		steps(a)
		s.everywhere(leftovers, a)
	}))
}

func TestAFunctionsChannelsFollowItsCaller(t *testing.T) {
	code := plpgsql("subscribe()", "LISTEN x") + plpgsql("follow(channel text)", "EXECUTE format('LISTEN %I', channel)")
	compareWithCode(t, nil, code, inBothProtocols(map[string][]string{
		"LISTEN":          {"SELECT subscribe()"},
		"a computed name": {"SELECT follow('x')"},
		"rolled back":     {"BEGIN", "SELECT subscribe()", "ROLLBACK"},
	}, func(s *scriptRun, steps func(*client)) {
		a, b := s.client(), s.client()
		steps(a)
		s.everywhere(showChannels, b, a)
		a.query("LISTEN last")
		s.db.admin.exec("NOTIFY x; NOTIFY last")
		a.notificationsBefore("last")
	}))
}

func TestAFunctionNeverReadsAnothersSequenceValue(t *testing.T) {
	each(t, sequenceReads(), func(t *testing.T, read string) {
		p := startWithCode(t, table{"default_pool_size": 1}, plpgsql("draw()", "PERFORM nextval('runs')")+
			"CREATE FUNCTION latest() RETURNS bigint LANGUAGE sql AS $$"+read+"$$")
		a, b := p.connect(), p.connect()
		for protocol, send := range protocols() {
			a.exec("SELECT draw()")
			equal(t, protocol, send(b, "SELECT latest()").failure().Code, notYetDefined)
		}
	})
}
