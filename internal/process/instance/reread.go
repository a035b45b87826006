package instance

import (
	"slices"

	"pooler/internal/auth"
	"pooler/internal/auth/tlsconfig"
	"pooler/internal/config"
	"pooler/internal/process/filewatch"
)

// Reread returns old with the auth and TLS files that have changed, or nil if none has. No setting changes. The users,
// the rules and each set of TLS files are replaced on their own, so that a fault in one holds up no other.
func (in *Instance) Reread(w *filewatch.Watcher, old *Config) *Config {
	if old.WatchFiles == config.WatchNone {
		return nil
	}
	next := *old
	next.Config = filewatch.Reread(w, old.Config, old.RereadAuthFile)
	if next.Config != old.Config {
		next.Auth = old.Auth.WithPasswords(next.Config)
	}
	if old.WatchFiles == config.WatchAll {
		rereadRules(w, &next)
		in.rereadTLS(w, &next)
	}
	if next.Auth == old.Auth && next.TLSListener == old.TLSListener && slices.Equal(next.dialers, old.dialers) {
		return nil
	}
	return &next
}

func rereadRules(w *filewatch.Watcher, c *Config) {
	old := c.Auth
	var found *config.Config
	c.Auth = filewatch.Reread(w, old, func() (*auth.Authenticator, error) {
		found = c.Found(c.AuthHBAFile, c.AuthIdentFile)
		return old.RereadRules(found)
	})
	if c.Auth != old {
		c.Config = found
	}
}

func (in *Instance) rereadTLS(w *filewatch.Watcher, c *Config) {
	reader := &tlsconfig.Reader{Unattended: true}
	if old := c.TLSListener; old != nil {
		c.TLSListener = filewatch.Reread(w, old, func() (*tlsconfig.Listener, error) { return in.loadListener(reader, old.Settings()) })
	}
	c.dialers = slices.Clone(c.dialers)
	for i, old := range c.dialers {
		c.dialers[i] = filewatch.Reread(w, old, func() (*tlsconfig.Dialer, error) { return reader.ForServers(old.Settings()) })
	}
}
