package auth

import (
	"cmp"
	"fmt"

	"pooler/internal/auth/hba"
	"pooler/internal/auth/ldap"
	"pooler/internal/auth/scram"
	"pooler/internal/config"
)

// Authenticator checks logins under one configuration. Any goroutine may use it.
type Authenticator struct {
	keyring    *Keyring
	iterations int
	secrets    map[string]secret
	// Under md5 the kind of challenge depends on the stored secret, so unknown users get the commoner one.
	mostlyVerifiers bool

	admitsAll   bool
	rule        *hba.Rule  // for everyone, unless there are rules
	rules       *hba.Rules // nil unless auth_type is hba
	directories map[*hba.Rule]*ldap.Directory
	warnings    []string
}

// New reads the HBA and ident files. It stretches no password: that waits for each user's first login.
func New(cfg *config.Config, keyring *Keyring) (*Authenticator, error) {
	keyring.seedOnce.Do(func() { keyring.seed = saltSeed(cfg) })
	a := &Authenticator{
		keyring:     keyring,
		iterations:  cmp.Or(cfg.ScramIterations, scram.DefaultIterations),
		secrets:     make(map[string]secret, len(cfg.Passwords)),
		directories: map[*hba.Rule]*ldap.Directory{},
	}
	verifiers := 0
	for user, text := range cfg.Passwords {
		a.secrets[user] = parseSecret(user, text)
		if a.secrets[user].verifier != nil {
			verifiers++
		}
	}
	a.mostlyVerifiers = 2*verifiers > len(a.secrets)
	if err := a.setRules(cfg); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *Authenticator) setRules(cfg *config.Config) error {
	switch cfg.AuthType {
	case config.AuthAny:
		a.admitsAll = true
	case config.AuthTrust:
		a.rule = &hba.Rule{Method: hba.Trust}
	case config.AuthPlain:
		a.rule = &hba.Rule{Method: hba.Plain}
	case config.AuthMD5:
		a.rule = &hba.Rule{Method: hba.MD5}
	case config.AuthSCRAM:
		a.rule = &hba.Rule{Method: hba.SCRAM}
	case config.AuthCert:
		a.rule = &hba.Rule{Method: hba.Cert}
	case config.AuthLDAP:
		a.rule = &hba.Rule{Method: hba.LDAP}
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
	a.rules, err = hba.Load(cfg.AuthHBAFile, cfg.AuthIdentFile)
	if err != nil {
		return err
	}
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

// Stored returns the auth file's credential for user, or none.
func (a *Authenticator) Stored(user string) Credential {
	return Credential{stored: a.secrets[user], keyring: a.keyring}
}

// Format hides the secrets under every verb.
func (*Authenticator) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "[authenticator]") }
