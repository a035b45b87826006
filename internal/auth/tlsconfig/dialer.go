package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"

	"pooler/internal/config"
)

// Dialer is the pooler's side of TLS with servers. A nil Dialer never uses TLS.
type Dialer struct {
	origin
	settings config.TLS
	base     *tls.Config
	suites13 allowed13
	roots    *x509.CertPool // roots is nil for the system's authorities.
}

// ForServers reads the files that settings names, unless TLS is disabled.
func ForServers(settings config.TLS) (*Dialer, error) { return new(Reader).ForServers(settings) }

// ForServers is the function of that name, with the files that r has read already.
func (r *Reader) ForServers(settings config.TLS) (*Dialer, error) {
	d := &Dialer{settings: settings}
	if settings.Mode == config.SSLDisable {
		return d, nil
	}
	var err error
	d.base, d.suites13, err = r.build("server", settings, &d.origin)
	if err != nil {
		return nil, err
	}
	if settings.VerifiesServer() && !settings.TrustsSystem() {
		d.roots, err = r.roots("server", settings.CAFile, &d.origin)
		if err != nil {
			return nil, err
		}
	}
	// Dialer.verify checks the certificate, because crypto/tls can neither check a chain without a name nor match a common name.
	d.base.InsecureSkipVerify = true
	if pairs := d.base.Certificates; len(pairs) > 0 {
		// Like libpq, send the certificate whichever authorities the server names, so that a mismatch is reported as one.
		d.base.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pairs[0], nil }
	}
	return d, nil
}

// Settings returns what d was made from.
func (d *Dialer) Settings() config.TLS {
	if d == nil {
		return config.TLS{}
	}
	return d.settings
}

// Equal compares settings, not the contents of files.
func (d *Dialer) Equal(other *Dialer) bool { return d.Settings() == other.Settings() }

// Config is for one handshake with host. TLS must not be disabled.
func (d *Dialer) Config(host string) *tls.Config {
	cfg := d.base.Clone()
	cfg.ServerName = host
	cfg.VerifyConnection = func(state tls.ConnectionState) error {
		if err := d.verify(host, state.PeerCertificates); err != nil {
			return fmt.Errorf("certificate verify failed: %w", err)
		}
		return d.suites13.check(state)
	}
	return cfg
}

func (d *Dialer) verify(host string, peerCerts []*x509.Certificate) error {
	if !d.settings.VerifiesServer() {
		return nil
	}
	options := x509.VerifyOptions{Roots: d.roots, Intermediates: x509.NewCertPool()}
	for _, intermediate := range peerCerts[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	leaf := peerCerts[0]
	chains, err := leaf.Verify(options)
	if err != nil || d.settings.Mode != config.SSLVerifyFull {
		return err
	}
	err = leaf.VerifyHostname(host)
	if err != nil && !slices.ContainsFunc(chains[0], constrainsNames) && matchesCommonName(leaf, host) {
		return nil
	}
	return err
}

// matchesCommonName is libpq's rule for a certificate with no alternative name of the host's type, which is what
// PostgreSQL's manual tells people to create.
func matchesCommonName(leaf *x509.Certificate, host string) bool {
	name := leaf.Subject.CommonName
	if address := net.ParseIP(host); address != nil {
		return len(leaf.IPAddresses) == 0 && address.Equal(net.ParseIP(name))
	}
	return len(leaf.DNSNames) == 0 && (&x509.Certificate{DNSNames: []string{name}}).VerifyHostname(host) == nil
}

// constrainsNames rules the common name out, because crypto/x509 applies constraints to alternative names only.
func constrainsNames(c *x509.Certificate) bool {
	return len(c.PermittedDNSDomains)+len(c.ExcludedDNSDomains)+len(c.PermittedIPRanges)+len(c.ExcludedIPRanges) > 0
}
