package instance

import (
	"crypto/tls"
	"maps"
	"slices"
	"time"

	"pooler/internal/auth/tlsconfig"
	"pooler/internal/config"
)

// TLS is what the TLS settings and their files come to. It is immutable.
type TLS struct {
	// TLSListener is nil if clients are not offered TLS.
	TLSListener *tlsconfig.Listener

	// dialers has one for each distinct set of server_tls settings, the global one first.
	dialers []*tlsconfig.Dialer
	// dialerOf has an index into dialers for each entry with settings of its own.
	dialerOf map[string]int
}

// TLSError is a fault in the TLS settings or their files.
type TLSError struct{ Cause error }

// TLSFailed begins the text of a TLSError.
const TLSFailed = "TLS setup failed"

func (e TLSError) Error() string { return TLSFailed + ": " + e.Cause.Error() }

// TLSDialer is for every connection to a database's servers.
func (t *TLS) TLSDialer(entry *config.Database) *tlsconfig.Dialer {
	if entry.Auto {
		return t.dialers[t.dialerOf["*"]]
	}
	return t.dialers[t.dialerOf[entry.Name]]
}

func (in *Instance) loadTLS(cfg *config.Config) (TLS, error) {
	var reader tlsconfig.Reader
	global, err := reader.ForServers(cfg.ServerTLS)
	if err != nil {
		return TLS{}, err
	}
	t := TLS{dialers: []*tlsconfig.Dialer{global}, dialerOf: map[string]int{}}
	indexes := map[config.TLS]int{cfg.ServerTLS: 0}
	for _, entry := range cfg.DatabasesWithTLS() {
		settings := cfg.ServerTLSOf(entry)
		if _, made := indexes[settings]; !made {
			dialer, err := reader.ForServers(settings)
			if err != nil {
				return TLS{}, cfg.DatabaseError(entry.Name, err)
			}
			indexes[settings] = len(t.dialers)
			t.dialers = append(t.dialers, dialer)
		}
		t.dialerOf[entry.Name] = indexes[settings]
	}
	t.TLSListener, err = in.loadListener(&reader, cfg.ClientTLS)
	return t, err
}

func (in *Instance) loadListener(reader *tlsconfig.Reader, settings config.TLS) (*tlsconfig.Listener, error) {
	listener, err := reader.ForClients(settings)
	if listener != nil {
		paceHandshakes(listener.Config, in.Pacer.Wait)
	}
	return listener, err
}

// paceHandshakes calls pace after each ClientHello, ahead of the key exchange and the signature.
func paceHandshakes(cfg *tls.Config, pace func()) {
	inner := cfg.GetConfigForClient
	cfg.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		pace()
		if inner != nil {
			return inner(hello)
		}
		return nil, nil
	}
}

// validities has each file once for each setting that names it.
func (t *TLS) validities() []tlsconfig.Validity {
	unique := map[[2]string]tlsconfig.Validity{}
	add := func(validities []tlsconfig.Validity) {
		for _, v := range validities {
			unique[[2]string{v.Setting, v.File}] = v
		}
	}
	if t.TLSListener != nil {
		add(t.TLSListener.Validities())
	}
	for _, dialer := range t.dialers {
		add(dialer.Validities())
	}
	return slices.Collect(maps.Values(unique))
}

// CertificateExpiries says when the first of the certificates that the pooler presents expires, by setting.
func (t *TLS) CertificateExpiries() map[string]time.Time {
	expiries := map[string]time.Time{}
	for _, v := range t.validities() {
		if first, ok := expiries[v.Setting]; !v.IsAuthorities && (!ok || v.Expiry().Before(first)) {
			expiries[v.Setting] = v.Expiry()
		}
	}
	return expiries
}

// CertificateWarnings has one for each file in use with a certificate that has expired, or is about to.
func (t *TLS) CertificateWarnings(now time.Time) (warnings []string) {
	for _, v := range t.validities() {
		if warning := v.Warning(now); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	slices.Sort(warnings)
	return warnings
}
