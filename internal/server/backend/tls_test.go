package backend

import (
	"crypto/tls"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/auth"
	"pooler/internal/auth/tlsconfig"
	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/testlab/certtest"
	"pooler/internal/testlab/pgtest"
)

func with(t *testing.T, target Target, settings config.TLS) Target {
	t.Helper()
	var err error
	target.TLS, err = tlsconfig.ForServers(settings)
	must(t, err)
	return target
}

// transport is "tls" or "plain", as the server sees it, or else how Dial failed.
func transport(t *testing.T, target Target) string {
	t.Helper()
	c, err := Dial(t.Context(), target)
	if err != nil {
		return verdict(err)
	}
	defer c.Close(time.Minute)
	rows, err := c.Query(t.Context(), "select version || '/' || cipher from pg_stat_ssl where pid = pg_backend_pid()")
	must(t, err)
	if rows[0][0] == nil && c.TLS == "" {
		return "plain"
	}
	if rows[0][0] == nil || !strings.HasPrefix(c.TLS, *rows[0][0]+"/ECDH=") {
		t.Errorf("the server disagrees with %q", c.TLS)
	}
	return "tls"
}

func (s realServer) testWithoutTLS(t *testing.T) {
	for settings, want := range map[config.TLS]string{
		{Mode: config.SSLAllow}: "plain", {Mode: config.SSLPrefer}: "plain", {Mode: config.SSLRequire}: "28000",
		{Mode: config.SSLPrefer, ChannelBinding: config.BindingRequire}: "28000",
	} {
		if got := transport(t, with(t, s.admin(), settings)); got != want {
			t.Errorf("%+v: got %s, want %s", settings, got, want)
		}
	}
}

func TestTLSAgainstPostgreSQL(t *testing.T) {
	ca, other := certtest.NewCA(t, "ca"), certtest.NewCA(t, "other")
	ours := ca.Issue(t, "server", certtest.Hosts("127.0.0.1"))
	server, err := pgtest.Start(pgtest.Options{
		Settings: map[string]string{"ssl": "on", "ssl_ca_file": "root.crt"},
		Files:    map[string][]byte{"server.crt": ours.CertPEM, "server.key": ours.KeyPEM, "root.crt": ca.CertPEM},
		HBA: `host all postgres all trust
hostssl all secure all trust
hostnossl all open all trust
hostssl all holder all cert
hostssl all scram all scram-sha-256
hostnossl all scram all trust
hostssl all clear all password`,
	})
	must(t, err)
	t.Cleanup(server.Stop)
	must(t, server.Exec("postgres", `create user secure; create user open; create user holder;
		create user scram password 'pencil'; create user clear password 'pencil'`))
	s := realServer{server}

	const disable, allow, prefer, require = config.SSLDisable, config.SSLAllow, config.SSLPrefer, config.SSLRequire
	showing := func(cert *certtest.Cert) config.TLS {
		return config.TLS{Mode: require, CertFile: cert.CertFile, KeyFile: cert.KeyFile}
	}
	full, bound := config.TLS{Mode: config.SSLVerifyFull, CAFile: ca.CertFile}, config.TLS{Mode: prefer, ChannelBinding: config.BindingRequire}
	direct := "tls"
	if s.Major < 17 {
		direct = "network temporary"
	}
	for name, c := range map[string]struct {
		user     string
		settings config.TLS
		want     string
	}{
		"disable":                        {"postgres", config.TLS{Mode: disable}, "plain"},
		"disable, where TLS is needed":   {"secure", config.TLS{Mode: disable}, "28000"},
		"allow":                          {"postgres", config.TLS{Mode: allow}, "plain"},
		"allow, where TLS is needed":     {"secure", config.TLS{Mode: allow}, "tls"},
		"prefer":                         {"postgres", config.TLS{Mode: prefer}, "tls"},
		"prefer, where TLS is barred":    {"open", config.TLS{Mode: prefer}, "plain"},
		"prefer, with an old protocol":   {"postgres", config.TLS{Mode: prefer, Protocols: "tlsv1.0"}, "plain"},
		"require, where TLS is barred":   {"open", config.TLS{Mode: require}, "28000"},
		"require an old protocol":        {"postgres", config.TLS{Mode: require, Protocols: "tlsv1.0"}, "28000"},
		"TLS 1.2":                        {"scram", config.TLS{Mode: require, Protocols: "tlsv1.2", Ciphers: "CHACHA20"}, "tls"},
		"verify-full":                    {"postgres", full, "tls"},
		"another authority":              {"postgres", config.TLS{Mode: config.SSLVerifyCA, CAFile: other.CertFile}, "28000"},
		"direct":                         {"scram", config.TLS{Mode: require, Negotiation: config.NegotiateDirect}, direct},
		"our certificate":                {"holder", showing(ca.Issue(t, "holder")), "tls"},
		"another's certificate":          {"holder", showing(ca.Issue(t, "stranger")), "28000"},
		"no certificate":                 {"holder", config.TLS{Mode: require}, "28000"},
		"binding":                        {"scram", bound, "tls"},
		"binding off":                    {"scram", config.TLS{Mode: require, ChannelBinding: config.BindingDisable}, "tls"},
		"binding, with trust":            {"postgres", bound, "28000"},
		"binding, with a clear password": {"clear", bound, "28000"},
	} {
		if got := transport(t, with(t, s.target(c.user, auth.Password(c.user, "pencil")), c.settings)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}

	t.Run("a wrong password is not tried again in plain text", func(t *testing.T) {
		if got := transport(t, with(t, s.target("scram", auth.Password("scram", "pen")), config.TLS{Mode: prefer})); got != "28P01" {
			t.Errorf("got %s", got)
		}
	})
	t.Run("the host's name is verified, except on a Unix socket", func(t *testing.T) {
		for host, want := range map[string]string{"localhost": "28000", s.SocketDir: "plain"} {
			target := with(t, s.admin(), full)
			target.Host = host
			if host != "" && transport(t, target) != want {
				t.Errorf("%s: want %s", host, want)
			}
		}
	})
	t.Run("a cancel uses TLS if its connection does", func(t *testing.T) {
		for mode, want := range map[config.SSLMode]int{allow: 0, prefer: 2} {
			handshakes := 0
			target := with(t, s.admin(), config.TLS{Mode: mode})
			target.Pace = func() { handshakes++ }
			cancelAQuery(t, dial(t, target))
			if handshakes != want {
				t.Errorf("%v: %d handshakes", mode, handshakes)
			}
		}
	})
}

func TestAServerThatBreaksTheRulesOfTLSIsRefused(t *testing.T) {
	ca := certtest.NewCA(t, "ca")
	answers := func(text string) func(net.Conn) {
		return func(conn net.Conn) {
			_, _ = io.ReadFull(conn, make([]byte, 8))
			_, _ = io.WriteString(conn, text)
		}
	}
	shakes := func(cfg *tls.Config) func(net.Conn) {
		cfg.Certificates = ca.Localhost(t).Pair()
		return func(conn net.Conn) {
			_ = tls.Server(conn, cfg).Handshake()
			_, _ = io.Copy(io.Discard, conn)
		}
	}
	prefer, direct := config.TLS{Mode: config.SSLPrefer}, config.TLS{Mode: config.SSLRequire, Negotiation: config.NegotiateDirect}
	for name, c := range map[string]struct {
		settings config.TLS
		script   func(net.Conn)
		want     string
	}{
		"sends plain text after S": {prefer, answers("Sunproven"), "08P01"},
		"sends an early error":     {prefer, answers("Eunproven"), "53000 temporary"},
		"speaks HTTP":              {prefer, answers("HTTP/1.1 400"), "08P01"},
		"cuts the handshake":       {config.TLS{Mode: config.SSLRequire}, answers("S"), "network temporary"},
		"skips ALPN":               {direct, shakes(&tls.Config{}), "08P01"},
		"rejects us after TLS 1.3": {direct, shakes(&tls.Config{NextProtos: []string{tlsconfig.ALPN}, ClientAuth: tls.RequireAnyClientCert}), "28000"},
	} {
		_, err := Dial(t.Context(), with(t, serve(t, c.script), c.settings))
		if verdict(err) != c.want || strings.Contains(err.Error(), "unproven") {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

// PostgreSQL's ldap, pam and radius methods refuse a password with the code that pg_hba.conf's refusals have.
func TestAPasswordThatADirectoryRefusedIsNotSentAgainInPlainText(t *testing.T) {
	secure := &tls.Config{Certificates: certtest.NewCA(t, "ca").Localhost(t).Pair()}
	var connections atomic.Int32
	target := serve(t, func(conn net.Conn) {
		if connections.Add(1) > 1 {
			return
		}
		_, _ = io.ReadFull(conn, make([]byte, 8))
		_, _ = io.WriteString(conn, "S")
		h := proto.NewHandshake(tls.Server(conn, secure))
		_, _ = h.ReadStartup()
		h.Queue(&pgproto3.AuthenticationCleartextPassword{})
		_ = h.Flush()
		_, _, _ = h.Read(maxLoginMessage)
		h.QueueBytes(proto.Fatalf(proto.InvalidAuthorization, "LDAP authentication failed").Append(nil))
		_ = h.Flush()
	})
	if got := outcome(t.Context(), with(t, target, config.TLS{Mode: config.SSLPrefer})); got != "28000" || connections.Load() != 1 {
		t.Errorf("got %s after %d connections", got, connections.Load())
	}
}
