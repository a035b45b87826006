package proxy

import (
	"crypto/tls"

	"go.uber.org/zap"

	"pooler/internal/auth"
	"pooler/internal/auth/tlsconfig"
	"pooler/internal/config"
	"pooler/internal/server/topology"
)

// generation is one configuration and what is derived from it. It is immutable.
type generation struct {
	*config.Config
	auth      *auth.Authenticator
	clientTLS *tlsconfig.Listener // nil when off
	serverTLS *tlsconfig.Dialer
}

// tlsError is a fault in the TLS settings or their files.
type tlsError struct{ cause error }

const tlsFailed = "TLS setup failed"

func (e tlsError) Error() string { return tlsFailed + ": " + e.cause.Error() }

func (e tlsError) logTo(log *zap.Logger) { log.Error(tlsFailed, zap.Error(e.cause)) }

// newGeneration reads the files that a configuration names. After a tlsError, all but TLS is filled in.
func newGeneration(cfg *config.Config, keyring *auth.Keyring, pace func()) (g *generation, err error) {
	g = &generation{Config: cfg}
	g.auth, err = auth.New(cfg, keyring)
	if err != nil {
		return nil, err
	}
	if err := topology.Check(&cfg.Settings); err != nil {
		return nil, err
	}
	g.serverTLS, err = tlsconfig.ForServers(cfg.ServerTLS)
	if err == nil {
		g.clientTLS, err = tlsconfig.ForClients(cfg.ClientTLS)
	}
	if err != nil {
		return g, tlsError{err}
	}
	if g.clientTLS != nil {
		paceHandshakes(g.clientTLS.Config, pace)
	}
	return g, nil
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
