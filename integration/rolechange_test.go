package integration

import (
	"strings"
	"testing"
)

// startForRole starts a pooler for a role of the test's own, and returns a client that has opened the pool's one backend.
func startForRole(t *testing.T) (*pooler, *client) {
	p := newPooler(newDatabase(t, sharedServer))
	p.user = p.db.newRole("trust")
	p.write(authFile, defaultUsers+userLine(p.user, ""))
	c := p.start(config{"pooler": {"default_pool_size": 1}}).connect()
	c.exec("SELECT 1")
	return p, c
}

// alter runs sql past the pooler, with the names of its role and database filled in, and waits until it must count.
func (p *pooler) alter(sql string) {
	p.t.Helper()
	p.db.admin.exec(strings.NewReplacer("$role", p.user, "$database", p.db.name).Replace(sql))
	waitOutWindow()
}

func TestANewLoginGetsTheRolesPresentDefaults(t *testing.T) {
	each(t, map[string][]string{
		"of the role":       {"ALTER ROLE $role SET lock_timeout = '7s'", "ALTER ROLE $role RESET ALL"},
		"of the database":   {"ALTER DATABASE $database SET app.tenant = 'a'", "ALTER DATABASE $database SET app.tenant = 'b'"},
		"of both":           {"ALTER ROLE $role IN DATABASE $database SET search_path = north"},
		"that are reported": {"ALTER ROLE $role SET TimeZone = 'Asia/Tokyo'"},
		"of a role that is made again": {"ALTER ROLE $role SET work_mem = '5MB'",
			"DROP ROLE $role; CREATE ROLE $role LOGIN IN ROLE app"},
		"of a role that is made again just as it was": {"DROP ROLE $role; CREATE ROLE $role LOGIN IN ROLE app"},
	}, func(t *testing.T, changes []string) {
		p, c := startForRole(t)
		for _, change := range changes {
			old := c.backendPID()
			p.alter(change)
			c = p.connect()
			direct := p.db.direct().as(p.user).connect()
			equal(t, "the TimeZone at login", c.reported["TimeZone"], direct.reported["TimeZone"])
			for _, sql := range []string{showSettings, "SELECT count(*) FROM public.fruit"} {
				equal(t, "after "+change, c.exec(sql).ofKind('D')[0].String(), direct.exec(sql).ofKind('D')[0].String())
			}
			p.db.awaitBackends("pid = "+old, 0)
		}
	})
}

func TestARoleThatLosesItsRightKeepsItsClientsAndGetsNoMore(t *testing.T) {
	each(t, map[string]struct{ take, give string }{
		"NOLOGIN":        {"ALTER ROLE $role NOLOGIN", "ALTER ROLE $role LOGIN"},
		"REVOKE CONNECT": {"REVOKE CONNECT ON DATABASE $database FROM PUBLIC, app", "GRANT CONNECT ON DATABASE $database TO $role"},
	}, func(t *testing.T, right struct{ take, give string }) {
		p, old := startForRole(t)
		p.alter(right.take)
		want := refusalOf(p.db.direct().as(p.user), "")
		for range 2 {
			p.beginLogin().dies(want.Code, want.Message)
			equal(t, "the client that was logged in", old.value("SELECT current_user"), p.user)
		}
		p.alter(right.give)
		equal(t, "a login once the right is back", login(p.target, ""), p.user)
	})
}
