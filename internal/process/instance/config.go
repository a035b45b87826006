package instance

import (
	"strings"

	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/server/topology"
)

// Config is one configuration, with the files that it names. It is immutable.
type Config struct {
	*config.Config
	Auth *auth.Authenticator
	TLS
}

// Load reads the files that a configuration names. After a TLSError, all but TLS is filled in.
func (in *Instance) Load(cfg *config.Config) (loaded *Config, err error) {
	loaded = &Config{Config: cfg}
	if loaded.Auth, err = auth.New(cfg, in.Keyring); err != nil {
		return nil, err
	}
	if err := topology.Check(&cfg.Settings); err != nil {
		return nil, err
	}
	if loaded.TLS, err = in.loadTLS(cfg); err != nil {
		return loaded, TLSError{err}
	}
	return loaded, nil
}

// LoadAfterSet is Load for a change of one setting. It reads no file unless the setting bears on the files, since one may
// be half-written.
func (in *Instance) LoadAfterSet(old *Config, cfg *config.Config, setting string) (*Config, error) {
	namesFile := strings.HasSuffix(strings.ToLower(setting), "_file")
	if namesFile || !auth.SameSettings(old.Config, cfg) || cfg.ServerTLS != old.ServerTLS || cfg.ClientTLS != old.ClientTLS {
		return in.Load(cfg)
	}
	if err := topology.Check(&cfg.Settings); err != nil {
		return nil, err
	}
	return &Config{Config: cfg, Auth: old.Auth, TLS: old.TLS}, nil
}
