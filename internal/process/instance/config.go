package instance

import (
	"crypto/tls"

	"pooler/internal/auth"
	"pooler/internal/auth/tlsconfig"
	"pooler/internal/config"
	"pooler/internal/server/topology"
)

// Config is one configuration, with the files that it names. It is immutable.
type Config struct {
	*config.Config
	Auth *auth.Authenticator
	// TLSListener is nil if clients are not offered TLS.
	TLSListener *tlsconfig.Listener
	TLSDialer   *tlsconfig.Dialer
}

// TLSError is a fault in the TLS settings or their files.
type TLSError struct{ Cause error }

// TLSFailed begins the text of a TLSError.
const TLSFailed = "TLS setup failed"

func (e TLSError) Error() string { return TLSFailed + ": " + e.Cause.Error() }

// Load reads the files that a configuration names. After a TLSError, all but TLS is filled in.
func (in *Instance) Load(cfg *config.Config) (loaded *Config, err error) {
	loaded = &Config{Config: cfg}
	if loaded.Auth, err = auth.New(cfg, in.Keyring); err != nil {
		return nil, err
	}
	if err := topology.Check(&cfg.Settings); err != nil {
		return nil, err
	}
	if loaded.TLSDialer, err = tlsconfig.ForServers(cfg.ServerTLS); err != nil {
		return loaded, TLSError{err}
	}
	if loaded.TLSListener, err = tlsconfig.ForClients(cfg.ClientTLS); err != nil {
		return loaded, TLSError{err}
	}
	if loaded.TLSListener != nil {
		paceHandshakes(loaded.TLSListener.Config, in.Pacer.Wait)
	}
	return loaded, nil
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
