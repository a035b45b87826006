package integration

import (
	"testing"
)

// startStacked starts a pooler in front of another, whose .ini has the settings.
func startStacked(t *testing.T, settings ...string) *pooler {
	db := newDatabase(t, sharedServer)
	behind := newPooler(db)
	behind.writeProcessINI(settings...)
	behind.run(iniFile)
	return newPooler(db).start(config{"pooler": {"default_pool_size": 2}, "databases.app": {"port": behind.port, "dbname": "app"}})
}

func TestATransactionPoolerBehindUsIsNamedToAClientWithSettings(t *testing.T) {
	t.Parallel()
	p := startStacked(t, "pool_mode = transaction")
	plain := p.connect()
	for _, name := range []string{"a", "b"} {
		contains(t, refusalOf(p.using("sslmode=disable&options=-capp.tenant%3D"+name), "").Message, "transaction pooler")
		equal(t, "the tenant of a client with no settings", plain.value(showTenant), "")
	}
}

func TestAPoolerBehindUsThatKeepsStateGivesEachClientItsOwn(t *testing.T) {
	each(t, map[string]string{
		"session mode": "pool_mode = session",
		"tracking":     "pool_mode = transaction\ntrack_session_state = 1",
	}, func(t *testing.T, settings string) {
		p := startStacked(t, settings)
		clients := map[string]*client{"": p.connect()}
		for _, name := range []string{"a", "b", "c"} {
			clients[name] = p.with("options", "-c app.tenant="+name).connect()
		}
		for range 10 {
			for _, c := range clients {
				c.send(query(showTenant))
			}
			for name, c := range clients {
				equal(t, "the tenant", c.succeeds().value(), name)
			}
		}
	})
}

func TestADatabaseCanLeadToAConsole(t *testing.T) {
	t.Parallel()
	behind := startPooler(t, nil)
	settings := table{"default_pool_size": 1, "track_session_state": false}
	p := newPooler(behind.db).start(config{"pooler": settings, "databases.app": {"port": behind.port, "dbname": "pgbouncer"}})
	var clients []*client
	for _, name := range []string{"first", "second", ""} {
		clients = append(clients, p.as("postgres").with("application_name", name).connect())
	}
	for _, c := range append(clients, clients...) {
		contains(t, c.value("SHOW VERSION"), "PgBouncer")
	}
}
