package auth

import (
	"cmp"
	"fmt"

	"pooler/internal/auth/hba"
	"pooler/internal/auth/ldap"
	"pooler/internal/auth/scram"
	"pooler/internal/config"
	"pooler/internal/process/filewatch"
)

// Authenticator checks logins under one configuration. Any goroutine may use it.
type Authenticator struct {
	keyring    *Keyring
	iterations int
	secrets    map[string]secret
	// Under md5 the kind of challenge depends on the stored secret, so unknown users get the more common kind.
	mostlyVerifiers bool

	admitsAll   bool
	rule        *hba.Rule  // rule applies to everyone while rules is nil.
	rules       *hba.Rules // rules is nil unless auth_type is hba.
	directories map[*hba.Rule]*ldap.Directory
	warnings    []string
	files       filewatch.Versions
}

// New reads the HBA and ident files. It stretches no password: that waits for each user's first login.
func New(cfg *config.Config, keyring *Keyring) (*Authenticator, error) {
	keyring.seedOnce.Do(func() { keyring.seed = saltSeed(cfg) })
	a := &Authenticator{
		keyring:     keyring,
		iterations:  cmp.Or(cfg.ScramIterations, scram.DefaultIterations),
		directories: map[*hba.Rule]*ldap.Directory{},
	}
	a.setSecrets(cfg)
	if err := a.setRules(cfg); err != nil {
		return nil, err
	}
	return a, nil
}

// SameSettings reports whether New would make the same of both, from the same files.
func SameSettings(a, b *config.Config) bool {
	return a.AuthType == b.AuthType && a.AuthLDAPOptions == b.AuthLDAPOptions && a.ScramIterations == b.ScramIterations &&
		a.ClientTLS == b.ClientTLS
}

func (a *Authenticator) setSecrets(cfg *config.Config) {
	a.secrets = make(map[string]secret, len(cfg.Passwords))
	verifiers := 0
	for user, text := range cfg.Passwords {
		a.secrets[user] = parseSecret(user, text)
		if a.secrets[user].verifier != nil {
			verifiers++
		}
	}
	a.mostlyVerifiers = 2*verifiers > len(a.secrets)
}

func (a *Authenticator) setRules(cfg *config.Config) error {
	methods := map[config.AuthType]hba.Method{
		config.AuthTrust: hba.Trust, config.AuthPlain: hba.Plain, config.AuthMD5: hba.MD5,
		config.AuthSCRAM: hba.SCRAM, config.AuthCert: hba.Cert, config.AuthLDAP: hba.LDAP,
	}
	if method, ok := methods[cfg.AuthType]; ok {
		a.rule = &hba.Rule{Method: method}
	}
	switch cfg.AuthType {
	case config.AuthAny:
		a.admitsAll = true
	case config.AuthLDAP:
		options, err := hba.ParseOptions(cfg.AuthLDAPOptions)
		if err == nil {
			a.directories[a.rule], err = ldap.New(options)
		}
		if err != nil {
			return fmt.Errorf("auth_ldap_options: %w", err)
		}
	case config.AuthHBA:
		return a.loadRules(cfg)
	}
	return nil
}

func (a *Authenticator) loadRules(cfg *config.Config) (err error) {
	a.rules, err = hba.Load(cfg.OrEmpty(cfg.AuthHBAFile), cfg.OrEmpty(cfg.AuthIdentFile))
	if err != nil {
		return err
	}
	a.files = a.rules.Files()
	cfg.WatchAbsentRules(a.files)
	a.warnings = warningsAbout(a.rules, cfg.ClientTLS)
	for _, rule := range a.rules.All() {
		if rule.Method == hba.LDAP {
			a.directories[rule], err = ldap.New(rule.Options)
			if err != nil {
				return fmt.Errorf("%s:%d: %w", rule.File, rule.Line, err)
			}
		}
	}
	return nil
}

// ruleFor returns the rule that governs a login, or nil if there is none.
func (a *Authenticator) ruleFor(peer hba.Peer) *hba.Rule {
	if a.rules != nil {
		return a.rules.Match(peer)
	}
	return a.rule
}

// Stored returns the auth file's credential for user, or none.
func (a *Authenticator) Stored(user string) Credential {
	return Credential{stored: a.secrets[user], keyring: a.keyring}
}

// Format hides the secrets under every verb.
func (*Authenticator) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "[authenticator]") }

// Warnings describes rules that are valid but probably not meant.
func (a *Authenticator) Warnings() []string { return a.warnings }

func warningsAbout(rules *hba.Rules, clientTLS config.TLS) []string {
	warnings := rules.Warnings()
	for _, rule := range rules.All() {
		var warning string
		switch {
		case needsCertificate(rule) && (clientTLS.Mode == config.SSLDisable || clientTLS.CAFile == ""):
			warning = "this rule admits nobody: client certificates need client_tls_sslmode and client_tls_ca_file"
		case rule.Method == hba.Trust && !needsCertificate(rule) && rule.Remote:
			warning = "trust reaches beyond loopback: whoever connects from those addresses logs in with no password"
		default:
			continue
		}
		warnings = append(warnings, fmt.Sprintf("%s:%d: %s", rule.File, rule.Line, warning))
	}
	return warnings
}
