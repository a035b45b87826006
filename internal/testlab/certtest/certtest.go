// Package certtest makes certificates for tests, so that none is kept in the repository or ever expires there.
package certtest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Cert is a certificate and its key, in memory and as files that last as long as the test that made it.
type Cert struct {
	X509              *x509.Certificate
	CertPEM, KeyPEM   []byte // CertPEM ends with the intermediates, if any
	CertFile, KeyFile string

	key   crypto.Signer
	chain []byte // what the certificates that this one issues must carry
}

// An Option changes a certificate before it is signed.
type Option func(*x509.Certificate)

// Hosts adds host names and IP addresses as alternative names.
func Hosts(hosts ...string) Option {
	return func(c *x509.Certificate) {
		for _, host := range hosts {
			if address := net.ParseIP(host); address != nil {
				c.IPAddresses = append(c.IPAddresses, address)
			} else {
				c.DNSNames = append(c.DNSNames, host)
			}
		}
	}
}

// Expired ends the certificate's validity an hour ago.
func Expired(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) }

// ExpiresIn makes a certificate that is valid for so much longer.
func ExpiresIn(d time.Duration) Option {
	return func(c *x509.Certificate) { c.NotAfter = time.Now().Add(d) }
}

// Authority lets the certificate issue others.
func Authority(c *x509.Certificate) { c.IsCA, c.KeyUsage = true, x509.KeyUsageCertSign }

// NewCA makes a root authority.
func NewCA(t testing.TB, name string, options ...Option) *Cert {
	t.Helper()
	return create(t, nil, name, append(options, Authority))
}

// Issue signs a certificate that a client or a server can use.
func (c *Cert) Issue(t testing.TB, commonName string, options ...Option) *Cert {
	t.Helper()
	return create(t, c, commonName, options)
}

// Localhost issues a certificate for localhost, 127.0.0.1 and ::1.
func (c *Cert) Localhost(t testing.TB) *Cert {
	t.Helper()
	return c.Issue(t, "localhost", Hosts("localhost", "127.0.0.1", "::1"))
}

// Pool trusts c alone.
func (c *Cert) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(c.X509)
	return pool
}

// Pair is c as tls.Config.Certificates takes it.
func (c *Cert) Pair() []tls.Certificate {
	pair := tls.Certificate{PrivateKey: c.key, Leaf: c.X509}
	for block, rest := pem.Decode(c.CertPEM); block != nil; block, rest = pem.Decode(rest) {
		pair.Certificate = append(pair.Certificate, block.Bytes)
	}
	return []tls.Certificate{pair}
}

func create(t testing.TB, issuer *Cert, commonName string, options []Option) *Cert {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("make the certificate %q: %v", commonName, err)
		}
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: commonName},
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
	}
	for _, option := range options {
		option(template)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	signer := issuer
	if issuer == nil {
		signer = &Cert{X509: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.X509, key.Public(), signer.key)
	check(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)

	dir := t.TempDir()
	c := &Cert{
		CertPEM:  append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), signer.chain...),
		KeyPEM:   pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
		CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem"),
		key: key,
	}
	if issuer != nil {
		c.chain = c.CertPEM
	}
	c.X509, err = x509.ParseCertificate(der)
	check(err)
	check(os.WriteFile(c.CertFile, c.CertPEM, 0o600))
	check(os.WriteFile(c.KeyFile, c.KeyPEM, 0o600))
	return c
}
