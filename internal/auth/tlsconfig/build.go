package tlsconfig

import (
	"crypto/tls"
	"fmt"

	"pooler/internal/config"
)

// build applies the settings that both sides have. side is "client" or "server", the prefix of their names.
func (r *Reader) build(side string, settings config.TLS, from *origin) (cfg *tls.Config, suites allowed13, err error) {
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
		pair, err := r.pair(side, settings, from)
		if err != nil {
			return nil, nil, err
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, suites, nil
}
