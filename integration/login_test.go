package integration

import "testing"

func TestPasswordsWorkTowardsClientAndServer(t *testing.T) {
	const askMD5, askSASL = "\x00\x00\x00\x05", "\x00\x00\x00\x0a"
	type method struct {
		authType, user, password string
		stored                   bool // the file holds the server's hash instead of the password
		asks                     string
	}
	each(t, map[string]method{
		"SCRAM to SCRAM":           {"scram-sha-256", "scram_user", scramPassword, false, askSASL},
		"SCRAM to SCRAM by secret": {"scram-sha-256", "scram_user", scramPassword, true, askSASL},
		"SCRAM to md5":             {"scram-sha-256", "md5_user", md5Password, false, askSASL},
		"md5 to md5":               {"md5", "md5_user", md5Password, false, askMD5},
		"md5 to md5 by hash":       {"md5", "md5_user", md5Password, true, askMD5},
		"md5 to SCRAM":             {"md5", "scram_user", scramPassword, false, askMD5},
		"md5 with a SCRAM secret":  {"md5", "scram_user", scramPassword, true, askSASL},
	}, func(t *testing.T, m method) {
		p := newPooler(newDatabase(t, sharedServer))
		secret := m.password
		if m.stored {
			secret = p.db.secretOf(m.user)
		}
		p.write(authFile, userLine(m.user, secret))
		g := p.start(config{"pooler": {"auth_type": m.authType}}).as(m.user)

		equal(t, "the method asked for", string(g.beginLogin().until('R')[0].body[:4]), m.asks)
		equal(t, "the right password", login(g, m.password), m.user)
		equal(t, "a wrong password", login(g, "guess"), "28P01")
		equal(t, "an unknown user", login(g.as("stranger"), m.password), "28P01")
	})
}

func TestTrustAdmitsOnlyListedUsers(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	p.write(authFile, userLine("scram_user", scramPassword))
	p.start(nil)
	equal(t, "user", p.as("scram_user").connect().value("SELECT session_user"), "scram_user")
	p.as("app").beginLogin().dies("28000", "app")
}

func TestAQueryCannotSkipThePassword(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	p.write(authFile, userLine("app", "s3cret"))
	c := p.start(config{"pooler": {"auth_type": "scram-sha-256"}}).beginLogin()
	c.until('R')
	c.send(query(countedRun))
	equal(t, "error", c.untilClosed().failure().Code, "08P01")
	p.db.assertNothingRan()
}
