package tlsconfig

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"

	"pooler/internal/config"
)

// ALPN is the protocol's registered name. With direct TLS, both sides must have agreed on it.
const ALPN = "postgresql"

// Listener is the pooler's side of TLS with clients.
type Listener struct {
	Config  *tls.Config // Config may set GetConfigForClient, and a copy that replaces it must still call it.
	Binding []byte      // Binding is our certificate's tls-server-end-point hash, or nil if it has none.

	origin
	settings config.TLS
}

// Settings returns what l was made from.
func (l *Listener) Settings() config.TLS { return l.settings }

// ForClients reads the files that settings names. It returns nil if TLS is disabled.
func ForClients(settings config.TLS) (*Listener, error) { return new(Reader).ForClients(settings) }

// ForClients is the function of that name, with the files that r has read already.
func (r *Reader) ForClients(settings config.TLS) (*Listener, error) {
	if settings.Mode == config.SSLDisable {
		return nil, nil
	}
	var from origin
	cfg, suites13, err := r.build("client", settings, &from)
	if err != nil {
		return nil, err
	}
	if len(cfg.Certificates) == 0 {
		return nil, errors.New("TLS for clients needs client_tls_key_file and client_tls_cert_file")
	}
	cfg.CurvePreferences, err = parseCurves(settings.ECDHCurve)
	if err != nil {
		return nil, fmt.Errorf("client_tls_ecdhcurve: %w", err)
	}
	if suites13 != nil && cfg.MaxVersion == tls.VersionTLS13 {
		if cfg.CurvePreferences != nil && !slices.Contains(cfg.CurvePreferences, tls.X25519) {
			return nil, errors.New("client_tls13_ciphers needs X25519 in client_tls_ecdhcurve: " +
				"the cipher cannot be chosen for a client that is asked for another key")
		}
		cfg.GetConfigForClient = suites13.filterHello
	}
	cfg.VerifyConnection = suites13.check
	// Without a CA file, crypto/tls would trust the system's authorities to name our users.
	if settings.CAFile != "" || settings.Mode >= config.SSLVerifyCA {
		cfg.ClientCAs, err = r.roots("client", settings.CAFile, &from)
		if err != nil {
			return nil, err
		}
		cfg.ClientAuth = tls.VerifyClientCertIfGiven
	}
	if settings.Mode >= config.SSLVerifyCA {
		cfg.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return &Listener{Config: cfg, Binding: EndPoint(cfg.Certificates[0].Leaf), origin: from, settings: settings}, nil
}
