package auth

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"net/netip"
	"os"
	"os/user"
	"strings"
	"testing"

	"pooler/internal/config"
)

func hbaFixture(t *testing.T, rules, maps string) *fixture {
	t.Helper()
	fx := newFixture(t, config.Settings{AuthType: config.AuthHBA, AuthHBAFile: write(t, rules), AuthIdentFile: write(t, maps)},
		passwords{"ann": "pencil"})
	fx.Addr = netip.MustParseAddr("127.0.0.1")
	return fx
}

// verified is a connection whose client has a trusted certificate, for O=Example and these common names.
func verified(t *testing.T, names ...string) *tls.ConnectionState {
	t.Helper()
	subject := pkix.Name{Organization: []string{"Example"}}.ToRDNSequence()
	for _, name := range names {
		subject = append(subject, pkix.Name{CommonName: name}.ToRDNSequence()...)
	}
	raw, err := asn1.Marshal(subject)
	must(t, err)
	certificate := &x509.Certificate{RawSubject: raw}
	certificate.Subject.FillFromRDNSequence(&subject)
	chain := []*x509.Certificate{certificate}
	return &tls.ConnectionState{PeerCertificates: chain, VerifiedChains: [][]*x509.Certificate{chain}}
}

func TestTheMatchingRuleChoosesTheMethod(t *testing.T) {
	fx := hbaFixture(t, "host a all all trust\nhost b all all password\nhost c all all md5\nhost d all all scram-sha-256\nhost e all all reject", "")
	for database, want := range map[string][2]string{
		"a": {"", ""}, "b": {"", "file:2)"}, "c": {"", "file:3)"}, "d": {"", "file:4)"},
		"e": {`pg_hba.conf rejects connection for host "127.0.0.1", user "ann", database "e", no encryption`, "file:5)"},
		"f": {`no pg_hba.conf entry for host "127.0.0.1", user "ann", database "f", no encryption`, "no rule"},
	} {
		fx.Database = database
		for i, password := range []string{"pencil", "pen"} {
			_, err := fx.logIn(password)
			expect(t, database, err, want[i])
		}
	}
	fx.Database, fx.PhysicalReplication, fx.Addr = "a", true, netip.Addr{}
	_, err := fx.logIn("pencil")
	expect(t, "replication", err, `replication connection from host "[local]", user "ann", no encryption`)
}

func TestACertificateMustBeTrustedAndNameAKnownUser(t *testing.T) {
	const missing, refused = "requires a valid client certificate", "authentication failed"
	unverified := &tls.ConnectionState{PeerCertificates: verified(t, "ann").PeerCertificates}
	for _, c := range []struct {
		method, user, password string
		state                  *tls.ConnectionState
		want                   string
	}{
		{"cert", "ann", "", verified(t, "ann"), ""},
		{"cert", "ann", "", verified(t, "Ann"), refused},
		{"cert", "ann", "", verified(t), refused},
		{"cert", "ann", "", verified(t, "bob", "ann"), refused},
		{"cert", "bob", "", verified(t, "bob"), "not in auth_file"},
		{"cert", "ann", "", unverified, missing},
		{"cert map=m", "ann", "", verified(t, "web"), ""},
		{"cert map=m", "ann", "", verified(t, "ann"), refused},
		{"cert map=m clientname=DN", "ann", "", verified(t, "é, x"), ""},
		{"cert map=m clientname=DN", "ann", "", verified(t, "web"), refused},
		{"trust clientcert=verify-ca", "ann", "", unverified, missing},
		{"md5 clientcert=verify-ca", "ann", "pencil", verified(t, "web"), ""},
		{"md5 clientcert=verify-full", "ann", "pencil", verified(t, "web"), refused},
		{"md5 clientcert=verify-full", "ann", "pencil", verified(t, "ann"), ""},
		{"md5 clientcert=verify-full", "ann", "pen", verified(t, "ann"), refused},
	} {
		fx := hbaFixture(t, "hostssl all all all "+c.method, "m web ann\n"+`m "CN=\C3\A9\, x,O=Example" ann`)
		fx.User, fx.TLS = c.user, c.state
		_, err := fx.logIn(c.password)
		expect(t, c.method, err, c.want)
	}
	fx := fixtureFor(t, config.AuthCert, passwords{"ann": ""})
	_, err := fx.logIn("")
	expect(t, "without TLS", err, missing)
	fx.TLS = verified(t, "ann")
	fx.mustLogIn("")
}

func TestPeerAdmitsOnlyTheSocketsOwner(t *testing.T) {
	me, err := user.Current()
	must(t, err)
	fx := hbaFixture(t, "local mapped all peer map=m\nlocal all all peer", "m "+me.Username+" other").lookingUp(passwords{me.Username: "", "other": ""})
	fx.Addr, fx.PeerUID = netip.Addr{}, func() (uint32, error) { return uint32(os.Getuid()), nil }
	for _, c := range [][3]string{
		{"app", me.Username, ""}, {"mapped", "other", ""}, {"app", "other", "Peer authentication failed"}, {"mapped", me.Username, "nor mapped"},
	} {
		fx.Database, fx.User = c[0], c[1]
		_, err := fx.logIn("")
		expect(t, c[0], err, c[2])
	}
	fx.Database, fx.PeerUID = "app", func() (uint32, error) { return 0, errors.New("not supported") }
	_, err = fx.logIn("")
	expect(t, "no credentials", err, "not supported")
}

func TestBadRulesRefuseTheConfiguration(t *testing.T) {
	for want, settings := range map[string]config.Settings{
		"auth_ldap_options: ": {AuthType: config.AuthLDAP, AuthLDAPOptions: "ldapport=1"},
		"file:2: LDAP needs":  {AuthType: config.AuthHBA, AuthHBAFile: write(t, "\nlocal all all ldap")},
		"file:1":              {AuthType: config.AuthHBA, AuthHBAFile: write(t, "local all all guess")},
	} {
		_, err := New(&config.Config{Settings: settings}, NewKeyring())
		expect(t, "New", err, want)
	}
}

func TestSuspiciousRulesGetAWarning(t *testing.T) {
	for rule, want := range map[string]string{
		"hostssl all all all cert":               "client_tls_ca_file",
		"host all all 127.0.0.1/32 trust":        "",
		"host all all ::1/128 trust # here":      "",
		"host all all 127.0.0.0 255.0.0.0 trust": "",
		"host all all localhost trust":           "",
		"host all all all md5":                   "",
		"host all all all trust":                 "beyond loopback",
		"host all all 10.0.0.0/8 trust":          "beyond loopback",
		"host all all 127.0.0.1/0 trust":         "beyond loopback",
		"host all all 10.0.0.0 255.0.0.0 trust":  "beyond loopback",
		"local all all trust":                    "",
	} {
		got := strings.Join(hbaFixture(t, rule, "").Warnings(), "\n")
		if (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s: got %q", rule, got)
		}
	}
}
