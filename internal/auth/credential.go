package auth

import (
	"fmt"

	"pooler/internal/scram"
)

// Credential is what we can show a server for one user. The zero value is none.
// It is immutable, and its copies share one cache of stretched passwords.
type Credential struct {
	_      [0]func() // forbids ==, which would compare addresses
	secret *secret
	keys   *scram.Keys // from a client's SCRAM login against secret.verifier; else nil
}

// Password makes a credential from a plain password, an md5 hash or a SCRAM verifier.
// Keep the result: a new one stretches the password again.
func Password(user, text string) Credential {
	return Credential{secret: parseSecret(user, text)}
}

// Or returns c, with earlier's client key if c has none and that key is for c's verifier.
func (c Credential) Or(earlier Credential) Credential {
	if c.keys == nil && earlier.keys != nil && c.secret != nil && c.secret.verifier != nil &&
		c.secret.verifier.Equal(earlier.keys.Verifier) {
		c.keys = earlier.keys
	}
	return c
}

// Format hides the secret under every verb.
func (Credential) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "[credential]") }
