package integration

import (
	"testing"

	"pooler/internal/testlab/certtest"
)

func TestServerTLSSettingsConnectAsLibpqWould(t *testing.T) {
	t.Parallel()
	ca, stranger := newAuthority(t), newAuthority(t)
	server := startTLSServer(t, ca)
	own, expired := ca.Issue(t, "cert_user"), ca.Issue(t, "cert_user", certtest.Expired)
	const encrypted, clear = "t", "f"
	direct := "direct TLS, which needs PostgreSQL 17"
	if server.Major >= 17 {
		direct = encrypted
	}
	type dial struct {
		mode, user string
		settings   table // without server_tls_
		host, want string
	}
	cases := map[string]dial{
		"disable":                      {"disable", "app", nil, "", clear},
		"disable where TLS is needed":  {"disable", "tls_user", nil, "", "no encryption"},
		"allow":                        {"allow", "app", nil, "", clear},
		"allow where TLS is needed":    {"allow", "tls_user", nil, "", encrypted},
		"prefer":                       {"prefer", "app", nil, "", encrypted},
		"prefer where TLS is barred":   {"prefer", "clear_user", nil, "", clear},
		"require":                      {"require", "app", nil, "", encrypted},
		"require where TLS is barred":  {"require", "clear_user", nil, "", "SSL encryption"},
		"require on a Unix socket":     {"require", "app", nil, server.SocketDir, clear},
		"require with another CA":      {"require", "app", table{"ca_file": stranger.CertFile}, "", "certificate verify failed"},
		"verify-ca under another name": {"verify-ca", "app", table{"ca_file": ca.CertFile}, "localhost", encrypted},
		"verify-ca with another CA":    {"verify-ca", "app", table{"ca_file": stranger.CertFile}, "", "certificate verify failed"},
		"verify-full":                  {"verify-full", "app", table{"ca_file": ca.CertFile}, "", encrypted},
		"verify-full, another name":    {"verify-full", "app", table{"ca_file": ca.CertFile}, "localhost", "certificate verify failed"},
		"verify-full, system roots":    {"verify-full", "app", table{"ca_file": "system"}, "", "certificate verify failed"},
		"a client certificate":         {"require", "cert_user", table{"cert_file": own.CertFile, "key_file": own.KeyFile}, "", encrypted},
		"an expired one":               {"require", "cert_user", table{"cert_file": expired.CertFile, "key_file": expired.KeyFile}, "", "TLS with the server failed"},
		"none":                         {"require", "cert_user", nil, "", "valid client certificate"},
		"SCRAM-PLUS":                   {"require", "scram_user", table{"channel_binding": "require"}, "", encrypted},
		"SCRAM without binding":        {"require", "scram_user", table{"channel_binding": "disable"}, "", encrypted},
		"binding but no SCRAM":         {"require", "app", table{"channel_binding": "require"}, "", "channel binding is required"},
		"direct":                       {"require", "scram_user", table{"sslnegotiation": "direct"}, "", direct},
	}
	db := newDatabase(t, server)
	for name, d := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			settings, entry := table{"server_tls_sslmode": d.mode, "query_wait_timeout": 0}, table{}
			for key, value := range d.settings {
				settings["server_tls_"+key] = value
			}
			if d.host != "" {
				entry["host"] = d.host
			}
			if d.want == direct && direct != encrypted {
				settings["query_wait_timeout"] = 0.2 // an old server just hangs up, as one that restarts does
			}
			p := newPooler(db.sharedWith(t))
			p.write(authFile, userLine(d.user, scramPassword))
			g := p.start(config{"pooler": settings, "databases.app": entry}).as(d.user)
			if d.want == encrypted || d.want == clear {
				equal(t, "the backend uses TLS", g.connect().value(backendUsesTLS), d.want)
			} else {
				refusal := refusalOf(g, "")
				contains(t, refusal.Message+refusal.Detail, d.want)
			}
		})
	}
}

func TestOnlyTheWeakServerSSLModesDoWithoutTLS(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"server_tls_sslmode": "prefer"}})
	equal(t, "the backend uses TLS", p.connect().value(backendUsesTLS), "f")
	p.reload(config{"pooler": {"server_tls_sslmode": "require", "query_wait_timeout": 0}})
	contains(t, refusalOf(p.target, "").Message, "does not offer TLS")
}

func TestAReloadOfServerTLSReplacesBackendsOnlyIfASettingChanged(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, startTLSServer(t, newAuthority(t))))
	c := p.start(config{"pooler": {"server_tls_sslmode": "disable"}}).connect()
	equal(t, "the backend uses TLS", c.value(backendUsesTLS), "f")

	const cipher = "ECDHE-ECDSA-AES256-GCM-SHA384"
	p.reload(config{"pooler": {"server_tls_sslmode": "require", "server_tls_protocols": "tlsv1.2", "server_tls_ciphers": cipher}})
	equal(t, "version and cipher", c.value("SELECT version || '/' || cipher FROM pg_stat_ssl WHERE pid = pg_backend_pid()"), "TLSv1.2/"+cipher)
	backend := c.backendPID()
	contains(t, p.showOne("SERVERS", "remote_pid", backend)["tls"], "TLSv1.2/"+cipher)
	p.console().exec("RELOAD")
	equal(t, "the backend", c.backendPID(), backend)
}

func TestAVerifierPassesThroughWithChannelBindingOnBothSides(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	p := newPooler(newDatabase(t, startTLSServer(t, ca)))
	p.write(authFile, userLine("scram_user", p.db.secretOf("scram_user")))
	p.start(config{"pooler": ca.clientTLS("require", table{
		"auth_type": "scram-sha-256", "server_tls_sslmode": "verify-full", "server_tls_ca_file": ca.CertFile, "server_tls_channel_binding": "require",
	})})
	g := p.as("scram_user").using(ca.verifyFull() + "&channel_binding=require")
	equal(t, "user", login(g, scramPassword), "scram_user")
}
