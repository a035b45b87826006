package integration

import "testing"

// hiddenChanges defines functions whose calls show nothing of what they do.
const hiddenChanges = `
	CREATE FUNCTION tune() RETURNS void LANGUAGE plpgsql AS $$BEGIN SET work_mem = '5MB'; END$$;
	CREATE FUNCTION enter(text) RETURNS text LANGUAGE sql AS $$SELECT set_config('app.tenant', $1, false)$$;
	CREATE FUNCTION become() RETURNS void LANGUAGE plpgsql AS $$BEGIN SET ROLE app; END$$;
	CREATE FUNCTION subscribe() RETURNS void LANGUAGE plpgsql AS $$BEGIN LISTEN x; END$$;
	CREATE FUNCTION hoard() RETURNS void LANGUAGE plpgsql AS $$BEGIN
		PERFORM pg_advisory_lock(7); CREATE TEMP TABLE scratch AS SELECT 1 AS n; END$$;
	CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN SET app.region = 'north'; RETURN NEW; END$$;
	CREATE TRIGGER stamp BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION stamp()`

func checkAlways() table { return table{"session_state_check": "always"} }

func TestCheckingAlwaysCarriesWhatFunctionsSet(t *testing.T) {
	compareAllAs(t, "other", checkAlways(), inBothProtocols(map[string][]string{
		"a setting":        {"SELECT tune()"},
		"a custom setting": {"SELECT enter('a')"},
		"a role":           {"SELECT become()"},
		"a trigger":        {"INSERT INTO events VALUES (1)"},
		"rolled back":      {"SELECT enter('kept')", "BEGIN", "SELECT tune(), enter('undone'), become()", "ROLLBACK"},
	}, func(s *scriptRun, steps func(*client)) {
		s.db.admin.exec(hiddenChanges)
		besideABystander(s, steps)
	}))
}

func TestCheckingAlwaysFindsAFunctionsPinsAndChannels(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": checkAlways()})
	p.db.admin.exec(hiddenChanges)
	c := p.connect()
	c.exec("SELECT subscribe()")
	p.awaitNoPin()
	p.db.admin.exec("NOTIFY x, 'heard'")
	equal(t, "payload", c.nextNotification().Payload, "heard")

	c.exec("SELECT hoard()")
	equal(t, "reason", p.showOne("PINS", "user", "app")["reason"], "advisory lock, temporary object")
	equal(t, "another client gets the lock", p.connect().value("SELECT pg_try_advisory_lock(7)"), "f")
	c.exec("DISCARD ALL")
	p.awaitNoPin()
}

func TestNothingLeaksIntoADifferentPool(t *testing.T) {
	each(t, map[string]table{
		"suspect":   {},
		"always":    checkAlways(),
		"untracked": {"track_session_state": false},
	}, func(t *testing.T, settings table) {
		// With one connection for the database, a backend could only get to the other user by being handed over.
		p := startPooler(t, config{"pooler": settings, "databases.app": {"max_db_connections": 1}, "databases.twin": {}})
		p.db.admin.exec(hiddenChanges)
		for _, stranger := range []target{p.as("postgres"), p.as("other").in("twin")} {
			c, next := p.as("other").connect(), stranger.connect()
			c.exec("SELECT tune(), enter('a'), become(); SET lock_timeout = 900")
			want := p.db.direct().as(stranger.user).connect().exec(showSettings).ofKind('D')[0]
			equal(t, "the settings in the other pool", next.exec(showSettings).ofKind('D')[0].String(), want.String())
		}
	})
}
