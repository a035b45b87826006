package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// tlsOverrides is a database's own server_tls settings. nil is unset, and an empty text undoes the global setting.
type tlsOverrides struct {
	mode                          *SSLMode
	negotiation                   *Negotiation
	channelBinding                *ChannelBinding
	keyFile, certFile, caFile     *string
	protocols, ciphers, ciphers13 *string
}

func databaseTLSSettings() []setting[Database] {
	const overrides, overridesFile = "Overrides the global setting.", "Overrides the global setting. Empty is no file."
	return []setting[Database]{
		declare("server_tls_sslmode", optional(sslMode()), "", func(d *Database) **SSLMode { return &d.tls.mode }, overrides),
		declare("server_tls_sslnegotiation", optional(negotiation()), "", func(d *Database) **Negotiation { return &d.tls.negotiation }, overrides),
		declare("server_tls_channel_binding", optional(channelBinding()), "", func(d *Database) **ChannelBinding { return &d.tls.channelBinding }, overrides),
		declare("server_tls_ca_file", optional(anyText()), "", func(d *Database) **string { return &d.tls.caFile }, overridesFile),
		declare("server_tls_cert_file", optional(anyText()), "", func(d *Database) **string { return &d.tls.certFile }, overridesFile),
		declare("server_tls_key_file", optional(anyText()), "", func(d *Database) **string { return &d.tls.keyFile }, overridesFile),
		declare("server_tls_protocols", optional(anyText()), "", func(d *Database) **string { return &d.tls.protocols }, overrides),
		declare("server_tls_ciphers", optional(anyText()), "", func(d *Database) **string { return &d.tls.ciphers }, overrides),
		declare("server_tls13_ciphers", optional(anyText()), "", func(d *Database) **string { return &d.tls.ciphers13 }, overrides),
	}
}

// ServerTLSOf resolves a database's server_tls settings over the global ones.
func (c *Config) ServerTLSOf(db *Database) TLS {
	own, t := db.tls, c.ServerTLS
	if own.mode != nil && *own.mode == SSLDisable {
		// What only a handshake uses is not inherited, since it could only conflict. A demand on the login is.
		t = TLS{ChannelBinding: t.ChannelBinding, RequireAuth: t.RequireAuth, AsInPgBouncer: t.AsInPgBouncer}
	}
	t.Mode = *cmp.Or(own.mode, &t.Mode)
	t.Negotiation = *cmp.Or(own.negotiation, &t.Negotiation)
	t.ChannelBinding = *cmp.Or(own.channelBinding, &t.ChannelBinding)
	t.CAFile = *cmp.Or(own.caFile, &t.CAFile)
	t.CertFile = *cmp.Or(own.certFile, &t.CertFile)
	t.KeyFile = *cmp.Or(own.keyFile, &t.KeyFile)
	t.Protocols = *cmp.Or(own.protocols, &t.Protocols)
	t.Ciphers = *cmp.Or(own.ciphers, &t.Ciphers)
	t.Ciphers13 = *cmp.Or(own.ciphers13, &t.Ciphers13)
	return t
}

// DatabasesWithTLS lists, by name, the entries that have server_tls settings of their own.
func (c *Config) DatabasesWithTLS() (entries []*Database) {
	entries = slices.DeleteFunc(slices.Collect(maps.Values(c.Databases)), func(db *Database) bool { return db.tls == tlsOverrides{} })
	slices.SortFunc(entries, func(a, b *Database) int { return cmp.Compare(a.Name, b.Name) })
	return entries
}

// checkDatabaseTLS applies a check of the global settings to those of each database that has its own.
func (c *Config) checkDatabaseTLS(check func(TLS) error) error {
	for _, db := range c.DatabasesWithTLS() {
		if err := check(c.ServerTLSOf(db)); err != nil {
			return c.DatabaseError(db.Name, err)
		}
	}
	return nil
}

func (c *Config) warnAboutDatabaseTLS() {
	for _, db := range c.DatabasesWithTLS() {
		server := c.ServerTLSOf(db)
		// A database may choose a weaker mode on purpose, and leave the global file unused.
		if db.tls.caFile == nil && !server.VerifiesServer() {
			server.CAFile = ""
		}
		for _, warning := range server.serverWarnings() {
			c.warnings = append(c.warnings, fmt.Sprintf("database %q: %s", db.Name, warning))
		}
	}
}

// inheritsCAFile reports whether a database verifies its servers with the global CA file, under a mode of its own.
func (c *Config) inheritsCAFile() bool {
	return slices.ContainsFunc(c.DatabasesWithTLS(), func(db *Database) bool {
		return db.tls.caFile == nil && c.ServerTLSOf(db).VerifiesServer()
	})
}
