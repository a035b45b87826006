package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// SystemRoots is the CA file name that stands for the operating system's certificate authorities.
const SystemRoots = "system"

// SSLMode says whether TLS is used, and how far the peer is verified.
type SSLMode int

// libpq's modes, from the weakest to the strongest.
const (
	SSLDisable SSLMode = iota
	SSLAllow
	SSLPrefer
	SSLRequire
	SSLVerifyCA
	SSLVerifyFull
)

func (m SSLMode) String() string {
	return [...]string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}[m]
}

// Negotiation says how TLS to a server begins.
type Negotiation int

// libpq's values of sslnegotiation.
const (
	NegotiatePostgres Negotiation = iota // NegotiatePostgres begins with an SSLRequest.
	NegotiateDirect
)

func (n Negotiation) String() string { return [...]string{"postgres", "direct"}[n] }

// ChannelBinding says whether a SCRAM login to a server is tied to its certificate.
type ChannelBinding int

// libpq's values of channel_binding.
const (
	BindingPrefer ChannelBinding = iota
	BindingDisable
	BindingRequire
)

func (b ChannelBinding) String() string { return [...]string{"prefer", "disable", "require"}[b] }

// TLS holds the client_tls or the server_tls settings. Package tlsconfig reads the files, and interprets the
// lists of protocols, ciphers and curves, where empty means the default.
type TLS struct {
	Mode                          SSLMode
	KeyFile, CertFile, CAFile     string
	Protocols, Ciphers, Ciphers13 string

	ECDHCurve, DHEParams string // These apply to clients only.

	Negotiation    Negotiation // Negotiation, ChannelBinding and RequireAuth apply to servers only.
	ChannelBinding ChannelBinding
	RequireAuth    RequireAuth
	// AsInPgBouncer gives Mode PgBouncer's meaning, not libpq's. It applies to servers only.
	AsInPgBouncer bool
}

// VerifiesServer reports whether a server's certificate must lead to a trusted authority.
func (t TLS) VerifiesServer() bool {
	return t.Mode >= SSLVerifyCA || t.Mode == SSLRequire && t.CAFile != "" && !t.AsInPgBouncer
}

// TrustsSystem reports whether the operating system's authorities are the ones that verify a server.
func (t TLS) TrustsSystem() bool {
	allowed := t.Mode == SSLVerifyFull || t.Mode == SSLVerifyCA && t.AsInPgBouncer
	return allowed && (t.CAFile == "" || t.CAFile == SystemRoots)
}

func sslMode() kind[SSLMode] {
	return oneOf(SSLDisable, SSLAllow, SSLPrefer, SSLRequire, SSLVerifyCA, SSLVerifyFull)
}

func negotiation() kind[Negotiation] { return oneOf(NegotiatePostgres, NegotiateDirect) }

func channelBinding() kind[ChannelBinding] {
	return oneOf(BindingDisable, BindingPrefer, BindingRequire)
}

func clientTLSSettings() []setting[Settings] {
	of := func(s *Settings) *TLS { return &s.ClientTLS }
	return append([]setting[Settings]{
		declare("client_tls_sslmode", sslMode(), "disable", func(s *Settings) *SSLMode { return &of(s).Mode },
			"`allow` and `prefer` offer TLS to TCP clients, `require` demands it, and both `verify` modes also demand a valid client certificate."),
		declare("client_tls_cert_file", anyText(), "", func(s *Settings) *string { return &of(s).CertFile },
			"The certificate shown to clients, followed by its intermediates, in PEM."),
		declare("client_tls_ca_file", anyText(), "", func(s *Settings) *string { return &of(s).CAFile },
			"The authorities that sign client certificates. When set, any certificate that a client shows must be valid."),
		declare("client_tls_ecdhcurve", anyText(), "auto", func(s *Settings) *string { return &of(s).ECDHCurve },
			"Key exchange groups, separated by colons: `X25519MLKEM768`, `X25519`, `prime256v1`, `secp384r1`, `secp521r1`. `none` is `auto`."),
		declare("client_tls_dheparams", oneOf("auto", "none", "legacy"), "auto", func(s *Settings) *string { return &of(s).DHEParams },
			"DHE key exchange is never offered, whatever the value."),
	}, sharedTLSSettings("client", of)...)
}

func serverTLSSettings() []setting[Settings] {
	of := func(s *Settings) *TLS { return &s.ServerTLS }
	return append([]setting[Settings]{
		declare("server_tls_sslmode", sslMode(), "prefer", func(s *Settings) *SSLMode { return &of(s).Mode },
			"TLS to servers over TCP, as libpq's `sslmode`. Only `verify-full` checks the host's name."),
		declare("pgbouncer_server_sslmode", boolean(), "0", func(s *Settings) *bool { return &of(s).AsInPgBouncer },
			"`server_tls_sslmode` means what it does in PgBouncer: `require` never verifies, and `verify-ca` with no CA file trusts the system's authorities.").
			inINI("1"),
		declare("server_tls_sslnegotiation", negotiation(), "postgres",
			func(s *Settings) *Negotiation { return &of(s).Negotiation },
			"`direct` saves a round trip. It needs PostgreSQL 17 or later, and an sslmode of `require` or stronger."),
		declare("server_tls_channel_binding", channelBinding(), "prefer",
			func(s *Settings) *ChannelBinding { return &of(s).ChannelBinding },
			"Use SCRAM-SHA-256-PLUS with servers. `require` refuses every other way to log in."),
		declare("server_require_auth", requireAuth(), "", func(s *Settings) *RequireAuth { return &of(s).RequireAuth },
			"The methods that a server may ask for, as libpq's `require_auth`: `none`, `password`, `md5`, `scram-sha-256`. "+
				"With `!` before each, those that it may not. Empty is all."),
		declare("server_tls_ca_file", anyText(), "", func(s *Settings) *string { return &of(s).CAFile },
			"The authorities that sign server certificates, for the `verify` modes and, without `pgbouncer_server_sslmode`, for `require`. "+
				"`system` or empty is the operating system's, for `verify-full`."),
		declare("server_tls_cert_file", anyText(), "", func(s *Settings) *string { return &of(s).CertFile },
			"The certificate shown to servers that ask for one, followed by its intermediates, in PEM."),
	}, sharedTLSSettings("server", of)...)
}

func sharedTLSSettings(side string, of func(*Settings) *TLS) []setting[Settings] {
	return []setting[Settings]{
		declare(side+"_tls_key_file", anyText(), "", func(s *Settings) *string { return &of(s).KeyFile },
			"The private key of `"+side+"_tls_cert_file`, in PEM, with no passphrase."),
		declare(side+"_tls_protocols", anyText(), "secure", func(s *Settings) *string { return &of(s).Protocols },
			"Any of `tlsv1.0` to `tlsv1.3`, separated by commas. `secure` is 1.2 and 1.3; `all` is all four."),
		declare(side+"_tls_ciphers", anyText(), "default", func(s *Settings) *string { return &of(s).Ciphers },
			"Ciphers for TLS 1.2 and older, as an OpenSSL cipher list. Its order has no effect."),
		declare(side+"_tls13_ciphers", anyText(), "", func(s *Settings) *string { return &of(s).Ciphers13 },
			"Ciphers for TLS 1.3, separated by colons. Empty is all. A connection that settles on another is refused.").nullable(),
	}
}

func (c *Config) validateTLS() error {
	client := c.ClientTLS
	switch {
	case client.Mode != SSLDisable && (client.KeyFile == "" || client.CertFile == ""):
		return fmt.Errorf("client_tls_sslmode %v needs client_tls_key_file and client_tls_cert_file", client.Mode)
	case client.Mode >= SSLVerifyCA && client.CAFile == "":
		return fmt.Errorf("client_tls_sslmode %v needs client_tls_ca_file", client.Mode)
	case client.CAFile == SystemRoots:
		return errors.New("client_tls_ca_file cannot be system: anyone can get a certificate from a public authority")
	}
	return cmp.Or(validateServerTLS(c.ServerTLS), c.checkDatabaseTLS(validateServerTLS))
}

func validateServerTLS(server TLS) error {
	switch {
	case server.Mode == SSLVerifyCA && server.CAFile == "" && !server.TrustsSystem():
		return errors.New("server_tls_sslmode verify-ca needs server_tls_ca_file")
	case server.CAFile == SystemRoots && !server.TrustsSystem():
		return errors.New("server_tls_ca_file system needs server_tls_sslmode verify-full: anyone can get a certificate from a public authority")
	case server.Negotiation == NegotiateDirect && server.Mode < SSLRequire:
		return errors.New("server_tls_sslnegotiation direct needs server_tls_sslmode require, verify-ca or verify-full")
	case server.ChannelBinding == BindingRequire && server.Mode == SSLDisable:
		return errors.New("server_tls_channel_binding require needs TLS, but server_tls_sslmode is disable")
	}
	return nil
}

func (c *Config) warnAboutTLS() {
	server := c.ServerTLS
	if !server.VerifiesServer() && c.inheritsCAFile() {
		server.CAFile = ""
	}
	c.warnings = append(c.warnings, server.serverWarnings()...)
	if c.ClientTLS.DHEParams == "legacy" {
		c.warnings = append(c.warnings, "client_tls_dheparams has no effect: clients use ECDHE")
	}
	c.warnings = append(c.warnings, c.ClientTLS.cipherWarnings()...)
	c.warnAboutDatabaseTLS()
}

func (t TLS) serverWarnings() (warnings []string) {
	if t.CAFile != "" && !t.VerifiesServer() {
		warnings = append(warnings, fmt.Sprintf("server_tls_ca_file is not used, because server_tls_sslmode is %v: choose verify-full", t.Mode))
	}
	if t.Mode == SSLVerifyCA && t.TrustsSystem() {
		warnings = append(warnings, "server_tls_sslmode verify-ca with the system's authorities takes any public certificate: choose verify-full")
	}
	return append(warnings, t.cipherWarnings()...)
}

func (t TLS) cipherWarnings() []string {
	if !strings.Contains(strings.ToUpper(t.Ciphers13), "CCM") {
		return nil
	}
	return []string{fmt.Sprintf("the CCM ciphers in %q are not supported: TLS 1.3 uses the others, and is off if there are none", t.Ciphers13)}
}

// validateKeyPair is for files only: the console's SET can give the two halves only one after the other.
func (t TLS) validateKeyPair() error {
	if (t.KeyFile == "") != (t.CertFile == "") {
		return errors.New("set both server_tls_key_file and server_tls_cert_file, or neither")
	}
	return nil
}
