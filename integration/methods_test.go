package integration

import (
	"crypto/md5"
	"fmt"
	"slices"
	"strings"
	"testing"
)

const (
	storedPlain    = "a password"
	storedMD5      = "an md5 hash"
	storedVerifier = "a SCRAM verifier"
)

// storedAs returns a role's password in one of the forms that auth_file takes.
func (db *database) storedAs(form, role string) string {
	switch {
	case form == storedPlain:
		return rolePassword
	case form == storedMD5:
		return fmt.Sprintf("md5%x", md5.Sum([]byte(rolePassword+role)))
	case strings.HasPrefix(role, "md5"): // the server has no verifier for it, and any other role's will do
		return db.secretOf(db.newRole("scram"))
	}
	return db.secretOf(role)
}

func TestEachClientMethodAndStoredSecretOpensTheServersItCan(t *testing.T) {
	all := []string{"trust", "password", "md5", "scram"}
	type outcome struct {
		client, stored string
		opens          []string // the server's methods
	}
	cases := map[string]outcome{}
	for _, o := range []outcome{
		{"trust", storedPlain, all},
		{"trust", storedMD5, []string{"trust", "md5"}},
		{"trust", storedVerifier, []string{"trust"}},
		{"plain", storedPlain, all},
		{"plain", storedMD5, all},
		{"plain", storedVerifier, all},
		{"md5", storedPlain, all},
		{"md5", storedMD5, []string{"trust", "md5"}},
		{"md5", storedVerifier, []string{"trust", "scram"}},
		{"scram-sha-256", storedPlain, all},
		{"scram-sha-256", storedMD5, nil},
		{"scram-sha-256", storedVerifier, []string{"trust", "scram"}},
	} {
		cases[o.client+" with "+o.stored] = o
	}
	each(t, cases, func(t *testing.T, o outcome) {
		p := newPooler(newDatabase(t, sharedServer))
		roles, users := map[string]string{}, ""
		for _, method := range all {
			roles[method] = p.db.newRole(method)
			users += userLine(roles[method], p.db.storedAs(o.stored, roles[method]))
		}
		p.write(authFile, users)
		p.start(config{"pooler": {"auth_type": o.client, "query_wait_timeout": 0}})

		for method, role := range roles {
			g := p.as(role)
			switch {
			case slices.Contains(o.opens, method):
				equal(t, "the user on a server with "+method, login(g, rolePassword), role)
			case o.opens == nil:
				equal(t, "the error", login(g, rolePassword), "28P01")
				p.awaitLog("only an md5 hash is stored")
			default:
				refusal := refusalOf(g, rolePassword)
				contains(t, refusal.Message, "the server asks for", role, "the pooler has only "+o.stored)
				contains(t, refusal.Hint, "plain password")
			}
			if o.client != "trust" {
				equal(t, "a wrong password", login(g, "guess"), "28P01")
			}
		}
	})
}

func TestAStoredHashIsNotAPassword(t *testing.T) {
	each(t, map[string]string{"md5": storedMD5, "SCRAM": storedVerifier}, func(t *testing.T, form string) {
		p := newPooler(newDatabase(t, sharedServer))
		role := p.db.newRole("trust")
		secret := p.db.storedAs(form, role)
		p.write(authFile, userLine(role, secret))
		p.start(config{"pooler": {"auth_type": "plain"}}).as(role).answer(secret).dies("28P01", role)
	})
}

func TestPasswordsAreNormalisedAsPostgreSQLDoesIt(t *testing.T) {
	each(t, map[string]string{
		"a ligature and a soft hyphen": "\ufb01ne\u00adprint",
		"a prohibited character":       "\ufb01ne\u0007",
	}, func(t *testing.T, password string) {
		p := newPooler(newDatabase(t, sharedServer))
		hashed, plain := p.db.newRole("scram"), p.db.newRole("scram")
		p.db.setPassword(hashed, password)
		p.db.setPassword(plain, password)
		p.write(authFile, userLine(hashed, p.db.secretOf(hashed))+userLine(plain, password))
		p.start(config{"pooler": {"auth_type": "plain"}})
		for _, role := range []string{hashed, plain} {
			equal(t, "user", p.as(role).connectWith(password).value("SELECT session_user"), role)
		}
	})
}

func TestAnyAdmitsEveryNameButOnlyToAForcedUser(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{
		"pooler":           {"auth_type": "any"},
		"databases.forced": {"user": "scram_user", "password": scramPassword},
	})
	equal(t, "user", p.as("stranger").in("forced").connect().value("SELECT session_user"), "scram_user")
	p.as("postgres").beginLogin().dies("28000", "forced user")
}

func TestPAMIsRefusedAtStartWithTheReason(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	p.configure(config{"pooler": {"auth_type": "pam"}})
	p.launch(configFile)
	equal(t, "failed", p.awaitExit() != 0, true)
	contains(t, p.log(), "auth_type", "cgo")
}

func TestCertAdmitsTheUserThatATrustedCertificateNames(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	p := startPooler(t, config{"pooler": ca.clientTLS("allow", table{"auth_type": "cert", "client_tls_ca_file": ca.CertFile})})
	g := p.over(ca.trusted(ca.Issue(t, "app")))
	equal(t, "user", g.connect().value("SELECT session_user"), "app")
	g.as("other").beginLogin().dies("28000", "certificate authentication failed")
	p.over(ca.trusted(ca.Issue(t, "unlisted"))).as("unlisted").beginLogin().dies("28000", "certificate authentication failed")
	p.over(ca.trusted()).beginLogin().dies("28000", "client certificate")
	p.beginLogin().dies("28000", "client certificate")
}
