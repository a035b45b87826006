package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"pooler/internal/config"
)

// build applies the settings that both sides have. side is "client" or "server", the prefix of their names.
func build(side string, settings config.TLS) (cfg *tls.Config, suites allowed13, err error) {
	cfg = &tls.Config{
		NextProtos:             []string{ALPN},
		SessionTicketsDisabled: true, // PostgreSQL's drivers never resume
		// Small first records suit a browser that renders as it reads. Here they only add writes.
		DynamicRecordSizingDisabled: true,
	}
	cfg.MinVersion, cfg.MaxVersion, err = parseProtocols(settings.Protocols)
	if err != nil {
		return nil, nil, fmt.Errorf("%s_tls_protocols: %w", side, err)
	}
	cfg.CipherSuites, err = parseCiphers(settings.Ciphers)
	if err != nil {
		return nil, nil, fmt.Errorf("%s_tls_ciphers: %w", side, err)
	}
	suites, err = parseCiphers13(settings.Ciphers13)
	if err != nil {
		return nil, nil, fmt.Errorf("%s_tls13_ciphers: %w", side, err)
	}
	if suites.isEmpty() {
		cfg.MaxVersion = min(cfg.MaxVersion, tls.VersionTLS12)
	}
	if cfg.MaxVersion < cfg.MinVersion {
		return nil, nil, fmt.Errorf("%s_tls13_ciphers: CCM is not supported: add another cipher, or allow tlsv1.2", side)
	}
	if settings.CertFile != "" || settings.KeyFile != "" {
		pair, err := readPair(side, settings)
		if err != nil {
			return nil, nil, err
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, suites, nil
}

func readPair(side string, settings config.TLS) (tls.Certificate, error) {
	chain, err := config.ReadText(settings.CertFile)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s_tls_cert_file: %w", side, err)
	}
	key, err := config.ReadText(settings.KeyFile)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s_tls_key_file: %w", side, err)
	}
	pair, err := tls.X509KeyPair([]byte(chain), []byte(key))
	switch {
	case err == nil:
		return pair, nil
	case strings.Contains(key, "ENCRYPTED"):
		return pair, fmt.Errorf("%s_tls_key_file: %s has a passphrase: remove it with openssl pkey", side, settings.KeyFile)
	}
	return pair, fmt.Errorf("%s_tls_cert_file %s with %[1]s_tls_key_file %[3]s: %w", side, settings.CertFile, settings.KeyFile, err)
}

// readAuthorities fails on a damaged certificate, which CertPool.AppendCertsFromPEM would skip in silence.
func readAuthorities(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, errors.New("it must be set for this sslmode")
	}
	text, err := config.ReadText(file)
	if err != nil {
		return nil, err
	}
	pool, count := x509.NewCertPool(), 0
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "X509 CRL":
			return nil, fmt.Errorf("%s holds a revocation list, and those are not supported", file)
		case "CERTIFICATE":
			count++
			authority, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, fmt.Errorf("%s: certificate %d: %w", file, count, err)
			}
			pool.AddCert(authority)
		}
	}
	if count == 0 {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", file)
	}
	if count != strings.Count(text, "-----BEGIN CERTIFICATE-----") {
		return nil, fmt.Errorf("%s holds a certificate that is cut short, or not on lines of its own", file)
	}
	return pool, nil
}
