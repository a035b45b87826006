package integration

import (
	"bufio"
	"context"
	"crypto/tls"
	"maps"
	"net/url"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/testlab/certtest"
	"pooler/internal/testlab/pgtest"
)

// authority signs a test's certificates.
type authority struct {
	*certtest.Cert
	t *testing.T
}

func newAuthority(t *testing.T) authority {
	t.Helper()
	return authority{certtest.NewCA(t, "test authority"), t}
}

// clientTLS returns the settings that show clients a new certificate, with more laid over them.
func (ca authority) clientTLS(mode string, more table) table {
	own := ca.Localhost(ca.t)
	settings := table{"client_tls_sslmode": mode, "client_tls_cert_file": own.CertFile, "client_tls_key_file": own.KeyFile}
	maps.Copy(settings, more)
	return settings
}

// trusted is for a wire client that verifies the pooler, and shows a certificate if given one.
func (ca authority) trusted(shown ...*certtest.Cert) *tls.Config {
	secure := &tls.Config{RootCAs: ca.Pool(), ServerName: loopback}
	for _, own := range shown {
		secure.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own.Pair()[0], nil }
	}
	return secure
}

// verifyFull returns the libpq options that do for drivers and tools what trusted does for the wire client.
func (ca authority) verifyFull(shown ...*certtest.Cert) string {
	options := url.Values{"sslmode": {"verify-full"}, "sslrootcert": {ca.CertFile}}
	for _, own := range shown {
		options.Set("sslcert", own.CertFile)
		options.Set("sslkey", own.KeyFile)
	}
	return options.Encode()
}

// ask sends a request for encryption and returns the answer.
func (c *client) ask(request pgproto3.Message) string {
	c.t.Helper()
	c.send(encode(request))
	c.conn.SetReadDeadline(time.Now().Add(hangTimeout))
	answer, err := c.in.ReadByte()
	must(c.t, err)
	return string(answer)
}

// encrypt begins TLS at once.
func (c *client) encrypt(secure *tls.Config) error {
	ctx, cancel := context.WithTimeout(c.t.Context(), hangTimeout)
	defer cancel()
	conn := tls.Client(c.conn, secure)
	if err := conn.HandshakeContext(ctx); err != nil {
		return err
	}
	c.conn, c.in = conn, bufio.NewReader(conn)
	return nil
}

func (c *client) tlsState() tls.ConnectionState { return c.conn.(*tls.Conn).ConnectionState() }

// startTLSServer runs a server whose certificate names 127.0.0.1 alone. It trusts app with TLS or without,
// tls_user only with, and clear_user only without. It asks cert_user for a certificate and scram_user for a password.
func startTLSServer(t *testing.T, ca authority) *pgtest.Server {
	t.Helper()
	own := ca.Issue(t, "server", certtest.Hosts(loopback))
	server, err := pgtest.Start(pgtest.Options{
		Settings: map[string]string{"ssl": "on", "ssl_ca_file": "ca.crt", "autovacuum": "off"},
		Files:    map[string][]byte{"server.crt": own.CertPEM, "server.key": own.KeyPEM, "ca.crt": ca.CertPEM},
		HBA: `hostssl all tls_user all trust
			hostnossl all clear_user all trust
			hostssl all cert_user all cert
			host all scram_user all scram-sha-256
			host all app,postgres all trust
			local all all trust`,
	})
	must(t, err)
	t.Cleanup(server.Stop)
	must(t, server.Exec("postgres", `
		CREATE ROLE app LOGIN; CREATE ROLE tls_user LOGIN; CREATE ROLE clear_user LOGIN; CREATE ROLE cert_user LOGIN;
		CREATE ROLE scram_user LOGIN PASSWORD '`+scramPassword+`'`))
	return server
}

const backendUsesTLS = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
