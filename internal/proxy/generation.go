package proxy

import (
	"crypto/tls"

	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/tlsconfig"
)

// generation is one configuration and what is derived from it. It is immutable.
type generation struct {
	*config.Config
	auth      *auth.Authenticator
	clientTLS *tlsconfig.Listener // nil when off
	serverTLS *tlsconfig.Dialer
}

// newGeneration reads the files that a configuration names, so that a fault in any of them stops all of it.
func newGeneration(cfg *config.Config, keyring *auth.Keyring) (g *generation, err error) {
	g = &generation{Config: cfg}
	if g.auth, err = auth.New(cfg, keyring); err != nil {
		return nil, err
	}
	if g.clientTLS, err = tlsconfig.ForClients(cfg.ClientTLS); err != nil {
		return nil, err
	}
	if g.serverTLS, err = tlsconfig.ForServers(cfg.ServerTLS); err != nil {
		return nil, err
	}
	return g, nil
}

// paceHandshakes calls pace after each ClientHello, ahead of the key exchange and the signature.
func (g *generation) paceHandshakes(pace func()) {
	if g.clientTLS == nil {
		return
	}
	inner := g.clientTLS.Config.GetConfigForClient
	g.clientTLS.Config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if pace(); inner != nil {
			return inner(hello)
		}
		return nil, nil
	}
}
