package tlsconfig

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pooler/internal/config"
	"pooler/internal/testlab/certtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// handshake returns what the server saw, and both sides' errors.
func handshake(t *testing.T, server, client *tls.Config) (tls.ConnectionState, error) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	far, err := listener.Accept()
	must(t, err)
	clientErr := make(chan error)
	go func() {
		_, err := io.ReadAll(tls.Client(near, client))
		_ = near.Close()
		clientErr <- err
	}()
	conn := tls.Server(far, server)
	err = conn.Handshake()
	_ = conn.Close()
	return conn.ConnectionState(), errors.Join(err, <-clientErr)
}

// expect wants an error that holds want, or none if want is empty.
func expect(t *testing.T, name string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

func showing(cert *certtest.Cert, settings config.TLS) config.TLS {
	settings.Mode = max(settings.Mode, config.SSLAllow)
	settings.CertFile, settings.KeyFile = cert.CertFile, cert.KeyFile
	return settings
}

func TestClientCertificatesAreVerifiedWheneverThereIsACAFile(t *testing.T) {
	ca := certtest.NewCA(t, "ca")
	ours, good, forged := ca.Localhost(t), ca.Issue(t, "ann").Pair(), certtest.NewCA(t, "ca").Issue(t, "ann").Pair()
	optional, required := config.TLS{CAFile: ca.CertFile}, config.TLS{Mode: config.SSLVerifyCA, CAFile: ca.CertFile}
	for name, c := range map[string]struct {
		settings config.TLS
		shows    []tls.Certificate
		seen     bool
		want     string
	}{
		"no CA file":       {config.TLS{}, forged, false, ""},
		"optional, none":   {optional, nil, false, ""},
		"optional, good":   {optional, good, true, ""},
		"optional, forged": {optional, forged, false, "unknown authority"},
		"required, none":   {required, nil, false, "didn't provide a certificate"},
		"required, good":   {required, good, true, ""},
		"expired":          {required, ca.Issue(t, "ann", certtest.Expired).Pair(), false, "expired"},
	} {
		listener, err := ForClients(showing(ours, c.settings))
		must(t, err)
		state, err := handshake(t, listener.Config, &tls.Config{RootCAs: ca.Pool(), ServerName: "localhost", Certificates: c.shows})
		expect(t, name, err, c.want)
		if (len(state.PeerCertificates) > 0) != c.seen {
			t.Errorf("%s: saw %d certificates", name, len(state.PeerCertificates))
		}
	}
}

func TestClientsGetOnlyWhatTheSettingsAllow(t *testing.T) {
	ca := certtest.NewCA(t, "ca")
	ours := ca.Localhost(t)
	const chacha, aes256 = "TLS_CHACHA20_POLY1305_SHA256", "TLS_AES_256_GCM_SHA384"
	for _, c := range []struct {
		settings    config.TLS
		client      *tls.Config
		gets, fails string
	}{
		{config.TLS{Ciphers13: chacha}, &tls.Config{}, "TLSv1.3/" + chacha + "/ECDH=X25519MLKEM768", ""},
		{config.TLS{Ciphers13: aes256, ECDHCurve: "x25519"}, &tls.Config{}, "TLSv1.3/" + aes256 + "/ECDH=X25519", ""},
		{config.TLS{Ciphers13: chacha, Ciphers: "ECDHE+AES256+AESGCM", ECDHCurve: "secp384r1:X25519"},
			&tls.Config{MaxVersion: tls.VersionTLS12}, "TLSv1.2/ECDHE-ECDSA-AES256-GCM-SHA384/ECDH=X25519", ""},
		{config.TLS{Protocols: "tlsv1.2", Ciphers: "CHACHA20", ECDHCurve: "prime256v1"}, &tls.Config{NextProtos: []string{"h2", ALPN}},
			"TLSv1.2/ECDHE-ECDSA-CHACHA20-POLY1305/ECDH=prime256v1", ""},
		{config.TLS{Protocols: "tlsv1.3"}, &tls.Config{MaxVersion: tls.VersionTLS12}, "", "unsupported versions"},
		{config.TLS{}, &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}, "", "unsupported versions"},
		{config.TLS{}, &tls.Config{NextProtos: []string{"h2"}}, "", "unsupported application protocols"},
	} {
		listener, err := ForClients(showing(ours, c.settings))
		must(t, err)
		c.client.RootCAs, c.client.ServerName = ca.Pool(), "localhost"
		state, err := handshake(t, listener.Config, c.client)
		expect(t, c.gets, err, c.fails)
		if err == nil && Describe(state) != c.gets {
			t.Errorf("got %s, want %s", Describe(state), c.gets)
		}
	}
}

func TestAForbiddenTLS13CipherIsRefusedEvenWhenItCannotBeAvoided(t *testing.T) {
	ours := certtest.NewCA(t, "ca").Localhost(t)
	settings := showing(ours, config.TLS{Ciphers13: "TLS_AES_256_GCM_SHA384"}) // never the first choice of crypto/tls
	listener, err := ForClients(settings)
	must(t, err)
	dialer, err := ForServers(settings)
	must(t, err)
	listener.Config.GetConfigForClient = nil
	_, err = handshake(t, listener.Config, &tls.Config{InsecureSkipVerify: true})
	expect(t, "from a client", err, "not among the allowed")
	_, err = handshake(t, &tls.Config{Certificates: ours.Pair()}, dialer.Config("localhost"))
	expect(t, "to a server", err, "not among the allowed")
}

func TestServersAreVerifiedAsLibpqDoesIt(t *testing.T) {
	ca, other := certtest.NewCA(t, "ca"), certtest.NewCA(t, "other")
	narrow := ca.Issue(t, "narrow", certtest.Authority, func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"elsewhere.test"} })
	full := config.TLS{Mode: config.SSLVerifyFull, CAFile: ca.CertFile}
	const host = "db.example.test"
	for name, c := range map[string]struct {
		settings   config.TLS
		cert       *certtest.Cert
		host, want string
	}{
		"require takes anyone":      {config.TLS{Mode: config.SSLRequire}, other.Localhost(t), host, ""},
		"require uses a CA file":    {config.TLS{Mode: config.SSLRequire, CAFile: ca.CertFile}, other.Localhost(t), host, "unknown authority"},
		"verify-ca ignores names":   {config.TLS{Mode: config.SSLVerifyCA, CAFile: ca.CertFile}, ca.Localhost(t), host, ""},
		"the system's authorities":  {config.TLS{Mode: config.SSLVerifyFull}, ca.Localhost(t), "localhost", "certificate verify failed"},
		"an address":                {full, ca.Localhost(t), "::1", ""},
		"another name":              {full, ca.Localhost(t), host, "not " + host},
		"expired":                   {full, ca.Issue(t, host, certtest.Expired), host, "expired"},
		"an intermediate":           {full, ca.Issue(t, "middle", certtest.Authority).Localhost(t), "localhost", ""},
		"a common name":             {full, ca.Issue(t, "*.example.test"), host, ""},
		"an address as common name": {full, ca.Issue(t, "127.0.0.1"), "127.0.0.1", ""},
		"another common name":       {full, ca.Issue(t, "example.test"), host, "certificate verify failed"},
		"an overruled common name":  {full, ca.Issue(t, host, certtest.Hosts("localhost")), host, "not " + host},
		"a constrained common name": {full, narrow.Issue(t, host), host, "certificate verify failed"},
	} {
		dialer, err := ForServers(c.settings)
		must(t, err)
		state, err := handshake(t, &tls.Config{Certificates: c.cert.Pair()}, dialer.Config(c.host))
		expect(t, name, err, c.want)
		if c.host == host && state.ServerName != host {
			t.Errorf("%s: the server was asked for %q", name, state.ServerName)
		}
	}
}

func TestFilesAreReadAsPeopleSaveThemOrRefusedByName(t *testing.T) {
	ca := certtest.NewCA(t, "ca")
	ours := ca.Localhost(t)
	file := func(text string) string {
		name := filepath.Join(t.TempDir(), "saved.pem")
		must(t, os.WriteFile(name, []byte(text), 0o600))
		return name
	}
	notepad := func(pem []byte) string {
		return file("\ufeff" + strings.ReplaceAll(strings.TrimSpace(string(pem)), "\n", "\r\n"))
	}
	root := string(ca.CertPEM)
	for want, c := range map[string]struct{ cert, key, ca string }{
		"":                           {notepad(ours.CertPEM), notepad(ours.KeyPEM), notepad(ca.CertPEM)},
		"client_tls_cert_file: open": {ours.CertFile + ".missing", ours.KeyFile, ""},
		"does not match":             {ours.CertFile, ca.KeyFile, ""},
		"has a passphrase":           {ours.CertFile, file(strings.ReplaceAll(string(ours.KeyPEM), "PRIVATE", "ENCRYPTED PRIVATE")[:99]), ""},
		"holds no certificate":       {ours.CertFile, ours.KeyFile, ca.KeyFile},
		"cut short":                  {ours.CertFile, ours.KeyFile, file(root + root[:99])},
		"revocation list":            {ours.CertFile, ours.KeyFile, file(root + strings.ReplaceAll(root, "CERTIFICATE", "X509 CRL"))},
	} {
		_, err := ForClients(config.TLS{Mode: config.SSLRequire, CertFile: c.cert, KeyFile: c.key, CAFile: c.ca})
		expect(t, want, err, want)
	}
}

func TestNewFilesGiveANewBindingButAnEqualDialer(t *testing.T) {
	ca := certtest.NewCA(t, "ca")
	old, renewed := ca.Localhost(t), ca.Localhost(t)
	settings := showing(old, config.TLS{})
	before, err := ForServers(settings)
	must(t, err)
	must(t, errors.Join(os.Rename(renewed.CertFile, old.CertFile), os.Rename(renewed.KeyFile, old.KeyFile)))
	after, err := ForServers(settings)
	must(t, err)
	if !before.Equal(after) || before.Equal(nil) {
		t.Error("Equal does not follow the settings")
	}
	listener, err := ForClients(settings)
	must(t, err)
	if want := sha256.Sum256(renewed.X509.Raw); !bytes.Equal(listener.Binding, want[:]) {
		t.Errorf("got the binding %x", listener.Binding)
	}
}

func TestTheBindingFollowsTheSignaturesHash(t *testing.T) {
	for algorithm, size := range map[x509.SignatureAlgorithm]int{
		x509.SHA1WithRSA: 32, x509.ECDSAWithSHA384: 48, x509.SHA512WithRSAPSS: 64, x509.PureEd25519: 0,
	} {
		if got := EndPoint(&x509.Certificate{SignatureAlgorithm: algorithm}); len(got) != size {
			t.Errorf("%v: got %d bytes", algorithm, len(got))
		}
	}
}
