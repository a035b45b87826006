package auth

import (
	"fmt"
	"slices"

	"pooler/internal/auth/hba"
	"pooler/internal/auth/ldap"
	"pooler/internal/config"
	"pooler/internal/process/filewatch"
)

// Files has the versions of the HBA and ident files, and of all that they include.
func (a *Authenticator) Files() filewatch.Versions { return a.files }

// WithPasswords returns a with the users of cfg. It reads no file.
func (a *Authenticator) WithPasswords(cfg *config.Config) *Authenticator {
	next := *a
	next.setSecrets(cfg)
	return &next
}

// RereadRules returns a with the rules that the files have now, unless those look cut short.
func (a *Authenticator) RereadRules(cfg *config.Config) (*Authenticator, error) {
	next := *a
	next.directories = map[*hba.Rule]*ldap.Directory{}
	if err := next.loadRules(cfg); err != nil {
		return nil, err
	}
	if len(next.rules.All()) == 0 && len(a.rules.All()) > 0 {
		return nil, fmt.Errorf("%s has no rules: if that is meant, RELOAD", cfg.AuthHBAFile)
	}
	// A rule that is cut before its options still parses, and admits more than was meant.
	for _, file := range next.rules.Unterminated() {
		if next.files.Overwrote(a.files, file) && !slices.Contains(a.rules.Unterminated(), file) {
			return nil, fmt.Errorf("%s may be cut short: end its last line, or RELOAD", file)
		}
	}
	return &next, nil
}
