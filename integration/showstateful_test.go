package integration

import "testing"

func TestShowStatefulTellsWhatWasFoundAndWhy(t *testing.T) {
	t.Parallel()
	ddl := auditEvents + plpgsql("log_in()", "PERFORM set_tenant('a')") + plpgsql("harmless()", "SET LOCAL app.tenant = 'a'") +
		"CREATE VIEW v AS SELECT set_tenant('a');"
	for _, name := range []string{"domain", "operator", "cast", "event trigger"} {
		ddl += reachesThroughTables()[name].ddl + ";"
	}
	p := startWithCode(t, nil, ddl)
	c := p.connect()
	c.exec("SELECT harmless() FROM fruit")
	eventually(t, "the catalog is read", 1, func() int { return len(p.show("STATEFUL", "name", "set_tenant")) })
	equal(t, "columns", columns(p.console().exec("SHOW STATEFUL")), "database kind name used_by effect through asks%")
	for name, want := range map[string]row{
		"set_tenant": {"kind": "function", "used_by": "any use", "through": ""},
		"log_in":     {"kind": "function", "used_by": "any use", "through": "function set_tenant"},
		"events":     {"kind": "table", "used_by": "writes", "through": "trigger audit"},
		"v":          {"kind": "view", "used_by": "any use", "through": "function set_tenant"},
		"checked":    {"kind": "type", "used_by": "any use"},
		"@@#":        {"kind": "operator", "used_by": "any use", "through": "function set_tenant"},
	} {
		got := p.showOne("STATEFUL", "name", name)
		hasValues(t, got, want)
		hasValues(t, got, row{"database": "app", "effect": "sets app.tenant", "asks": "0"})
	}
	for _, kind := range []string{"cast", "event trigger"} {
		equal(t, "the effect of the "+kind, p.showOne("STATEFUL", "kind", kind)["effect"], "sets app.tenant")
	}
	for _, name := range []string{"harmless", "fruit"} {
		equal(t, "rows for "+name, len(p.show("STATEFUL", "name", name)), 0)
	}
}

func TestShowStatefulCountsAsksAndFollowsDDL(t *testing.T) {
	t.Parallel()
	p := startWithCode(t, nil, auditEvents)
	c := p.connect()
	c.exec("SELECT 1")
	eventually(t, "the catalog is read", 1, func() int { return len(p.show("STATEFUL", "name", "events")) })
	c.batch(parse("s", "SELECT set_tenant($1)"))
	c.batch(run("s", "b"))
	c.batch(run("s", "c"))
	c.query("SELECT set_tenant('d')", "INSERT INTO events VALUES (1)", "TABLE events")
	equal(t, "asks for the function", p.showOne("STATEFUL", "name", "set_tenant")["asks"], "3")
	equal(t, "asks for the table", p.showOne("STATEFUL", "name", "events")["asks"], "1")

	c.exec("DROP TRIGGER audit ON events")
	eventually(t, "rows for a table that has lost its trigger", 0, func() int {
		c.exec("SELECT 1")
		return len(p.show("STATEFUL", "name", "events"))
	})
	equal(t, "asks after the catalog is read again", p.showOne("STATEFUL", "name", "set_tenant")["asks"], "3")
}
