package integration

import (
	"context"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// stayConnected logs in with a driver, and returns a function that asks that connection who it is.
func stayConnected(g target, password string) func() string {
	ctx, cancel := context.WithTimeout(g.t.Context(), 3*hangTimeout)
	g.t.Cleanup(cancel)
	conn, err := pgconn.Connect(ctx, g.url(password))
	must(g.t, err)
	g.t.Cleanup(func() { conn.Close(ctx) })
	return func() string {
		g.t.Helper()
		results, err := conn.Exec(ctx, "SELECT session_user").ReadAll()
		must(g.t, err)
		return string(results[0].Rows[0][0])
	}
}

func TestPassThroughOutlivesReconnectReloadAndANewPassword(t *testing.T) {
	type setup struct{ lookedUp, forced bool }
	each(t, map[string]setup{
		"auth_file": {false, false}, "auth_query": {true, false},
		"auth_file, forced user": {false, true}, "auth_query, forced user": {true, true},
	}, func(t *testing.T, s setup) {
		p := newPooler(newDatabase(t, sharedServer))
		role := p.db.newRole("scram")
		cfg := config{"pooler": authQuerySettings(nil), "databases.app": {}}
		if s.forced {
			cfg["databases.app"]["user"] = role
		}
		copyVerifier := func() {
			if !s.lookedUp {
				p.write(authFile, defaultUsers+userLine(role, p.db.secretOf(role)))
			}
		}
		copyVerifier()
		g := p.startWithConsole(cfg).as(role)
		who := stayConnected(g, rolePassword)
		equal(t, "at first", who(), role)
		p.reconnect()
		equal(t, "after RECONNECT", who(), role)
		p.reload(cfg)
		p.reconnect()
		equal(t, "after a reload", who(), role)

		p.db.setPassword(role, "renewed")
		copyVerifier()
		p.reload(cfg)
		p.reconnect()
		equal(t, "the old password", login(g, rolePassword), "28P01")
		equal(t, "the new password", login(g, "renewed"), role)
		p.reconnect()
		equal(t, "the client from before the change", who(), role)
	})
}

func TestAForcedUsersVerifierWorksOnceThatUserHasLoggedIn(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	role := p.db.newRole("scram")
	p.write(authFile, userLine("guest", "s3cret")+userLine(role, p.db.secretOf(role)))
	p.start(config{"pooler": {"auth_type": "scram-sha-256", "query_wait_timeout": 0}, "databases.forced": {"user": role}})
	guest := p.as("guest").in("forced")
	contains(t, refusalOf(guest, "s3cret").Hint, "once a client has logged in")
	equal(t, "the user itself, in another database", login(p.as(role), rolePassword), role)
	equal(t, "the guest", login(guest, "s3cret"), role)
}

func TestAStaleVerifierIsNamedAtOnce(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	role := p.db.newRole("scram")
	p.write(authFile, userLine(role, p.db.secretOf(role)))
	p.db.setPassword(role, rolePassword)
	p.start(config{"pooler": {"auth_type": "scram-sha-256", "query_wait_timeout": 0}})
	contains(t, refusalOf(p.as(role), rolePassword).Message, "verifier", "is not the server's")
}

func TestPassThroughWorksForTheFirstClientOfAWarmPool(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": authQuerySettings(table{"min_pool_size": 1})})
	for range 10 {
		role := p.db.newRole("scram")
		equal(t, "user", login(p.as(role), rolePassword), role)
	}
}

// passwordSources returns the settings that read the file "secret" in each way.
func passwordSources() map[string]table {
	return map[string]table{"file": {"password_file": "secret"}, "command": {"password_command": []string{"cat", "secret"}}}
}

func TestAPasswordIsReadAgainWhenTheServerRefusesIt(t *testing.T) {
	for _, owner := range []string{"database", "user"} {
		t.Run(owner, func(t *testing.T) {
			each(t, passwordSources(), func(t *testing.T, source table) {
				p := newPooler(newDatabase(t, sharedServer))
				role := p.db.newRole("scram")
				cfg := config{"users." + role: source}
				if owner == "database" {
					source["user"] = role
					cfg = config{"databases.app": source}
				}
				p.write(authFile, defaultUsers+userLine(role, "only for clients"))
				p.write("secret", rolePassword+"\n")
				c := p.start(cfg).as(role).connect()
				equal(t, "user", c.value("SELECT session_user"), role)

				p.write("secret", "renewed\r\n")
				p.reconnect()
				c.exec("SELECT 'the old one is kept while it works'")
				p.db.setPassword(role, "renewed")
				p.reconnect()
				equal(t, "user after the change", c.value("SELECT session_user"), role)
			})
		})
	}
}

func TestAPasswordIsReadAgainWhenItExpires(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	c := p.start(config{"databases.app": {
		"user": "scram_user", "password_ttl": "1ms",
		"password_command": []string{"sh", "-c", `printf x >> runs; echo "$0"`, scramPassword},
	}}).connect()
	eventually(t, "the command has run again", true, func() bool {
		p.reconnect()
		c.exec("SELECT 1")
		runs, err := os.ReadFile(p.path("runs"))
		must(t, err)
		return len(runs) > 1
	})
}

func TestAPasswordCommandsArgumentsMeetNoShell(t *testing.T) {
	t.Parallel()
	const password = "$(echo a), b; `c` * > d"
	p := newPooler(newDatabase(t, sharedServer))
	role := p.db.newRole("password")
	p.db.setPassword(role, password)
	p.start(config{"databases.app": {"user": role, "password_command": []string{"echo", password}}})
	equal(t, "user", login(p.target, ""), role)
}

func TestAPasswordThatCannotBeReadFailsTheClientAtOnce(t *testing.T) {
	each(t, passwordSources(), func(t *testing.T, source table) {
		source["user"] = "scram_user"
		p := startPooler(t, config{"pooler": {"query_wait_timeout": 0}, "databases.app": source})
		contains(t, refusalOf(p.target, "").Message, "password")
		p.awaitLog("password_")
		p.write("secret", scramPassword)
		eventually(t, "the user, once it can", "scram_user", func() string { return login(p.target, "") })
	})
}
