package integration

import "testing"

// setAny sets a setting whose name no source has.
const setAny = "CREATE FUNCTION set_any(name text) RETURNS text LANGUAGE sql AS $$SELECT set_config(name, 'north', false)$$;"

func TestAComputedNameIsCarriedIfItIsWrittenAnywhere(t *testing.T) {
	const (
		computed = "SELECT set_any('app.' || 'region')"
		region   = "current_setting('app.region', true)"
	)
	type example struct {
		ddl     string
		request message
	}
	each(t, map[string]example{
		"in a string":        {"", oneShot("SELECT set_any('app.region')")},
		"in a parameter":     {"", oneShot("SELECT set_any($1)", "app.region")},
		"read by a policy":   {"CREATE POLICY p ON fruit USING (name = " + region + ")", oneShot(computed)},
		"read by a view":     {"CREATE VIEW v AS SELECT " + region, oneShot(computed)},
		"read by a function": {plpgsql("f()", "PERFORM "+region), oneShot(computed)},
	}, func(t *testing.T, e example) {
		compare(startWithCode(t, nil, setAny+e.ddl), func(s *scriptRun) {
			besideABystander(s, func(c *client) { c.batch(e.request) })
		})
	})
}

func TestAnUnknownNameIsWipedWithOneWarning(t *testing.T) {
	t.Parallel()
	p := startWithCode(t, table{"default_pool_size": 1}, setAny+plpgsql("obscure()", "EXECUTE reverse('1 = terces.ppa TES')"))
	a, b := p.connect(), p.connect()
	a.exec("SELECT set_tenant('a')")
	for _, sql := range []string{"SELECT set_any('app.' || 'secret')", "SELECT obscure()"} {
		for protocol, send := range protocols() {
			equal(t, protocol, send(a, sql).failure().Message, "")
			equal(t, "what the other client reads", b.value("SELECT coalesce(current_setting('app.' || 'secret', true), '') || "+tenant), "")
			equal(t, "the caller's known setting", a.value(showTenant), "a")
		}
	}
	p.awaitNoPin()
	eventually(t, "warnings", 2, func() int { return len(p.logLines(wipeWarning)) })
	contains(t, p.logLines(wipeWarning)[0], `"function": "set_any"`)
	contains(t, p.logLines(wipeWarning)[1], `"function": "obscure"`)
}

func TestAnUnreadableCatalogMeansThatEveryTransactionIsChecked(t *testing.T) {
	each(t, map[string]string{"functions": "pg_proc", "triggers": "pg_trigger"}, func(t *testing.T, catalog string) {
		p := startWithCode(t, table{"default_pool_size": 1}, hiddenChanges+"; RESET ROLE; REVOKE SELECT ON "+catalog+" FROM PUBLIC")
		a, b := p.connect(), p.connect()
		const look = "SELECT concat(current_user, ' ', current_setting('work_mem'), current_setting('app.region', true))"
		a.exec("SELECT tune(), become()")
		equal(t, "the other client's state", b.value(look), "other 4MB")
		equal(t, "the caller's state", a.value(look), "app 5MB")
		a.exec("INSERT INTO events VALUES (1)")
		equal(t, "the other client's state after a trigger", b.value(look), "other 4MB")
		p.awaitNoPin()
		p.awaitLog(unreadableWarning)
		equal(t, "warnings", len(p.logLines(unreadableWarning)), 1)

		p.db.admin.exec("GRANT SELECT ON " + catalog + " TO PUBLIC")
		eventually(t, "the catalog is read again", 1, func() int {
			b.exec("SELECT 1")
			return len(p.show("STATEFUL", "name", "tune"))
		})
	})
}
