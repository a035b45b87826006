package integration

import (
	"crypto/tls"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/testlab/certtest"
)

// admits reports whether a login succeeds, wherever it may fail. No password is asked for.
func admits(g target, secure *tls.Config) bool {
	c := g.dial()
	if secure != nil && (c.ask(&pgproto3.SSLRequest{}) != "S" || c.encrypt(secure) != nil) {
		return false
	}
	_, _ = c.conn.Write(g.startupMessage()) // a refusal shows in the read
	first, err := c.read()
	return err == nil && first.kind == 'R'
}

func TestEachClientSSLModeAdmitsWhomItShould(t *testing.T) {
	type admitted struct {
		mode                 string
		clear, tls, withCert bool
	}
	each(t, map[string]admitted{
		"disable":     {"disable", true, false, false},
		"allow":       {"allow", true, true, true},
		"prefer":      {"prefer", true, true, true},
		"require":     {"require", false, true, true},
		"verify-ca":   {"verify-ca", false, false, true},
		"verify-full": {"verify-full", false, false, true},
	}, func(t *testing.T, want admitted) {
		ca, p := newAuthority(t), newPooler(newDatabase(t, sharedServer))
		p.start(config{"pooler": ca.clientTLS(want.mode, table{"client_tls_ca_file": ca.CertFile, "unix_socket_dir": p.dir})})
		local := p.target
		local.host = p.dir

		equal(t, "without TLS", admits(p.target, nil), want.clear)
		equal(t, "with TLS", admits(p.target, ca.trusted()), want.tls)
		equal(t, "with a certificate", admits(p.target, ca.trusted(ca.Issue(t, "app"))), want.withCert)
		equal(t, "with an expired one", admits(p.target, ca.trusted(ca.Issue(t, "app", certtest.Expired))), false)
		equal(t, "with another authority's", admits(p.target, ca.trusted(newAuthority(t).Issue(t, "app"))), false)
		equal(t, "on the Unix socket", admits(local, nil), true)
	})
}

func TestClientTLSKeepsToTheConfiguredVersionsCiphersAndCurves(t *testing.T) {
	type limit struct {
		settings  table
		described string
		outsider  func(*tls.Config)
	}
	each(t, map[string]limit{
		"protocols": {table{"client_tls_protocols": "tlsv1.3"}, "TLSv1.3/", func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 }},
		"ciphers": {
			table{"client_tls_protocols": "tlsv1.2", "client_tls_ciphers": "ECDHE-ECDSA-AES256-GCM-SHA384"},
			"TLSv1.2/ECDHE-ECDSA-AES256-GCM-SHA384",
			func(c *tls.Config) { c.CipherSuites = []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256} },
		},
		"TLS 1.3 ciphers": {
			table{"client_tls13_ciphers": "TLS_AES_256_GCM_SHA384"}, "TLSv1.3/TLS_AES_256_GCM_SHA384",
			func(c *tls.Config) { c.MinVersion, c.MaxVersion = tls.VersionTLS10, tls.VersionTLS11 },
		},
		"curves": {table{"client_tls_ecdhcurve": "secp384r1"}, "ECDH=secp384r1", func(c *tls.Config) { c.CurvePreferences = []tls.CurveID{tls.X25519} }},
	}, func(t *testing.T, l limit) {
		ca := newAuthority(t)
		p := startPooler(t, config{"pooler": ca.clientTLS("allow", l.settings)})
		p.over(ca.trusted()).connect().exec("SELECT 1")
		contains(t, p.showOne("CLIENTS", "user", "app")["tls"], l.described)
		outsider := ca.trusted()
		l.outsider(outsider)
		equal(t, "a client outside the limits gets in", admits(p.target, outsider), false)
	})
}

func TestPsqlAndPgxLogInWithTheirStrictestOptions(t *testing.T) {
	t.Parallel()
	ca, p := newAuthority(t), newPooler(newDatabase(t, sharedServer))
	p.write(authFile, userLine("scram_user", p.db.secretOf("scram_user"))+userLine("md5_user", md5Password))
	p.start(config{"pooler": ca.clientTLS("require", table{"auth_type": "scram-sha-256"})})
	major, err := strconv.Atoi(regexp.MustCompile(`\d+`).FindString(p.tool("psql", "--version")))
	must(t, err)

	options := ca.verifyFull()
	for _, step := range []struct {
		option string
		since  int // libpq's version
	}{{"channel_binding=require", 13}, {"sslnegotiation=direct", 17}, {"max_protocol_version=3.2&min_protocol_version=3.2", 18}} {
		options += "&" + step.option
		for user, password := range map[string]string{"scram_user": scramPassword, "md5_user": md5Password} {
			g := p.as(user).using(options)
			equal(t, "pgx with "+step.option, login(g, password), user)
			equal(t, "a wrong password", login(g, "guess"), "28P01")
			if major >= step.since {
				printed := g.using(options+"&password="+password).tool("psql", "-XAtc", "SELECT session_user")
				equal(t, "psql with "+step.option, strings.TrimSpace(printed), user)
			}
		}
	}
}

func TestWhatMayPrecedeTheStartupPacket(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	p := startPooler(t, config{"pooler": ca.clientTLS("allow", nil)})
	naming := func(protocols ...string) *tls.Config {
		secure := ca.trusted()
		secure.NextProtos = protocols
		return secure
	}
	for name, play := range map[string]func(*client){
		"direct TLS": func(c *client) {
			must(c.t, c.encrypt(naming("postgresql")))
			c.send(p.startupMessage())
			c.succeeds()
			c.exec("SELECT 1")
		},
		"no direct TLS without ALPN": func(c *client) {
			must(c.t, c.encrypt(naming()))
			c.dies("08P01", "ALPN")
		},
		"no direct TLS for another protocol": func(c *client) {
			equal(c.t, "the handshake failed", c.encrypt(naming("h2")) != nil, true)
		},
		"no TLS within TLS": func(c *client) {
			must(c.t, c.encrypt(naming("postgresql")))
			equal(c.t, "the answer", c.ask(&pgproto3.SSLRequest{}), "N")
		},
		"GSSENCRequest, declined, then TLS": func(c *client) {
			equal(c.t, "the answer to GSSENCRequest", c.ask(&pgproto3.GSSEncRequest{}), "N")
			equal(c.t, "the answer to SSLRequest", c.ask(&pgproto3.SSLRequest{}), "S")
			must(c.t, c.encrypt(naming()))
			c.send(p.startupMessage())
			c.succeeds()
		},
		"no plaintext with the SSLRequest": func(c *client) {
			c.send(encode(&pgproto3.SSLRequest{}), p.startupMessage(), query(countedRun))
			c.dies("08P01", "unencrypted data")
		},
		"no plaintext after its answer": func(c *client) {
			equal(c.t, "the answer", c.ask(&pgproto3.SSLRequest{}), "S")
			c.send(p.startupMessage(), query(countedRun))
			equal(c.t, "replies", len(c.untilClosed()), 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := p.target
			g.t = t
			play(g.dial())
		})
	}
	p.db.assertNothingRan()
}

func TestErrorsAndTheConsoleReachATLSClient(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	p := startPooler(t, config{"pooler": ca.clientTLS("require", nil)})
	p.beginLogin().dies("28000", "SSL required")
	p.tls = ca.trusted()
	p.in("absent").beginLogin().dies("3D000", "absent")
	contains(t, p.showOne("CLIENTS", "user", "postgres")["tls"], "TLSv1.3/")

	eager := p.dial()
	eager.send(p.startupMessage(), query("SELECT 42"))
	equal(t, "a query sent with the startup packet", eager.ready(2).value(), "42")
	eager.hold()
	p.db.admin.exec(terminateBackends)
	eager.dies("57P01", "terminating connection")
}

func TestAReloadTakesNewCertificatesAndKeepsClients(t *testing.T) {
	t.Parallel()
	ca, p := newAuthority(t), newPooler(newDatabase(t, sharedServer))
	install := func(certificate, key *certtest.Cert) {
		p.write("cert.pem", string(certificate.CertPEM))
		p.write("key.pem", string(key.KeyPEM))
	}
	first, second := ca.Localhost(t), ca.Localhost(t)
	install(first, first)
	p.write(authFile, userLine("scram_user", scramPassword)+defaultUsers)
	settings := p.hbaSettings("host all scram_user all scram-sha-256\nhost all all all trust", "")
	settings["client_tls_cert_file"], settings["client_tls_key_file"] = "cert.pem", "key.pem"
	g := p.start(config{"pooler": ca.clientTLS("allow", settings)}).over(ca.trusted())
	shows := func(want *certtest.Cert) {
		t.Helper()
		equal(t, "the expected certificate is shown", g.connect().tlsState().PeerCertificates[0].Equal(want.X509), true)
		bound := p.as("scram_user").using(ca.verifyFull() + "&channel_binding=require")
		equal(t, "a login bound to it", login(bound, scramPassword), "scram_user")
	}
	early := g.connect()
	backend := early.hold()

	install(second, first)
	contains(t, p.console().query("RELOAD").failure().Message, "client_tls_cert_file", "does not match")
	must(t, os.Remove(p.path("key.pem")))
	contains(t, p.console().query("RELOAD").failure().Message, "client_tls_key_file")
	shows(first)

	install(second, second)
	p.console().exec("RELOAD")
	shows(second)
	equal(t, "the early client's backend", early.backendPID(), backend)
}
