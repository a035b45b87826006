package integration

import (
	"fmt"
	"testing"

	"pooler/internal/testlab/ldaptest"
)

func TestLDAPChecksThePasswordWhichThenOpensTheServer(t *testing.T) {
	t.Parallel()
	directory := ldaptest.Start(t, map[string]string{"scram_user": scramPassword})
	bind := fmt.Sprintf(`ldapserver=%s ldapport=%d ldapprefix="uid=" ldapsuffix=",%s"`, ldaptest.Host, directory.Port, ldaptest.PeopleDN)
	search := fmt.Sprintf(`ldapurl="ldaps://%s:%d/%s??sub?(mail=$username@example.org)" ldapbinddn="%s" ldapbindpasswd=%s`,
		ldaptest.Host, directory.TLSPort, ldaptest.BaseDN, ldaptest.ReaderDN, ldaptest.ReaderPassword)
	db := newDatabase(t, sharedServer)
	for name, settings := range map[string]func(*pooler) table{
		"a simple bind":          func(*pooler) table { return table{"auth_type": "ldap", "auth_ldap_options": bind} },
		"StartTLS":               func(*pooler) table { return table{"auth_type": "ldap", "auth_ldap_options": bind + " ldaptls=1"} },
		"an HBA rule's searches": func(p *pooler) table { return p.hbaSettings("host all all all ldap "+search, "") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPooler(db.sharedWith(t))
			p.env = []string{"LDAPTLS_CACERT=" + directory.CAFile}
			g := p.start(config{"pooler": settings(p)}).as("scram_user")
			equal(t, "user", login(g, scramPassword), "scram_user")
			for _, wrong := range [][2]string{{"scram_user", "guess"}, {"scram_user", ""}, {"stranger", scramPassword}, {"scram*", scramPassword}} {
				g.as(wrong[0]).answer(wrong[1]).dies("28000", "LDAP authentication failed")
			}
			equal(t, "a password is logged", p.hasLogged(scramPassword) || p.hasLogged(ldaptest.ReaderPassword), false)
		})
	}
}

func TestALoginFailsAtOnceWhenLDAPIsDown(t *testing.T) {
	t.Parallel()
	options := fmt.Sprintf(`ldapserver=%s ldapport=%d ldapprefix="uid="`, loopback, freePort(t))
	p := startPooler(t, config{"pooler": {"auth_type": "ldap", "auth_ldap_options": options, "client_login_timeout": 0}})
	p.answer("s3cret").dies("28000", "LDAP authentication failed")
	p.awaitLog("connection refused")
}
