package integration

import (
	"maps"
	"strings"
	"testing"
	"time"
)

const (
	// tenantRoutines is what most tests of the catalog build on. Each of these sets app.tenant.
	tenantRoutines = `
		CREATE FUNCTION set_tenant(text) RETURNS text LANGUAGE sql AS $$SELECT set_config('app.tenant', $1, false)$$;
		CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM set_tenant('a'); RETURN NEW; END$$;`
	auditEvents = "CREATE TRIGGER audit AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION audit();"

	wipeWarning       = "a function may leave state that cannot be carried or pinned, so that is wiped"
	unreadableWarning = "cannot read the catalog, so every transaction is checked"
)

// plpgsql defines or replaces a function that returns nothing.
func plpgsql(signature, body string) string {
	return "CREATE OR REPLACE FUNCTION " + signature + " RETURNS void LANGUAGE plpgsql AS $body$BEGIN " + body + "; END$body$;"
}

// startWithCode starts a pooler with two backends, for the user other, on a database that has tenantRoutines and ddl.
func startWithCode(t *testing.T, settings table, ddl string) *pooler {
	t.Helper()
	db := newDatabase(t, sharedServer)
	db.define(tenantRoutines + ddl)
	keys := table{"default_pool_size": 2}
	maps.Copy(keys, settings)
	p := newPooler(db).start(config{"pooler": keys})
	p.user = "other"
	return p
}

// compareWithCode is compareAll on a database that has tenantRoutines and ddl.
func compareWithCode(t *testing.T, settings table, ddl string, scripts map[string]script) {
	each(t, scripts, func(t *testing.T, play script) { compare(startWithCode(t, settings, ddl), play) })
}

// waitOutWindow lasts as long as a change that bypasses the pooler may go unnoticed.
func waitOutWindow() { time.Sleep(2 * time.Second) }

// logLines returns the lines of the log that have part.
func (p *pooler) logLines(part string) (lines []string) {
	for line := range strings.Lines(p.log()) {
		if strings.Contains(line, part) {
			lines = append(lines, line)
		}
	}
	return lines
}
