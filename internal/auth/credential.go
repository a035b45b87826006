package auth

import (
	"fmt"

	"pooler/internal/auth/scram"
)

// Credential is what we can use to log in to a server as one user. It is immutable. The zero value is empty.
type Credential struct {
	_       [0]func() // This field forbids ==, which would compare addresses.
	stored  secret
	given   secret      // given is the plain password that a client gave for a stored hash or verifier.
	keys    *scram.Keys // keys are the ones that a client proved for stored.verifier.
	keyring *Keyring    // keyring caches stretched passwords. It is nil only in the zero value.
	// matchedFile is set if a client has shown that it knows the password in the auth file.
	matchedFile bool
}

// Password makes a credential from a plain password, an md5 hash or a SCRAM verifier.
// Keep the result, or pass it through Keyring.Complete: a new one stretches the password again.
func Password(user, text string) Credential {
	return Credential{stored: parseSecret(user, text), keyring: NewKeyring()}
}

// Empty reports whether c holds no secret at all.
func (c Credential) Empty() bool { return c.stored.empty() }

// Same reports whether both were made from the same secret.
func (c Credential) Same(other Credential) bool { return c.stored.same(other.stored) }

// Equal reports whether both would answer a server alike.
func (c Credential) Equal(other Credential) bool {
	return c.Same(other) && c.given.same(other.given) && (c.keys == nil) == (other.keys == nil)
}

// Usable reports whether c can answer any request for a password. A SCRAM verifier alone cannot.
func (c Credential) Usable() bool { return c.bestSecret().md5 != "" || c.keys != nil }

// MatchedFile reports whether c is from a login that was admitted for knowing the password in the auth file.
func (c Credential) MatchedFile() bool { return c.matchedFile }

// Or returns earlier if c is empty, and else c with what earlier proved about the same secret.
func (c Credential) Or(earlier Credential) Credential {
	if c.Empty() {
		return earlier
	}
	if !c.stored.same(earlier.stored) {
		return c
	}
	if c.keys == nil {
		c.keys = earlier.keys
	}
	if c.given.empty() {
		c.given = earlier.given
	}
	return c
}

// Format hides the secret under every verb.
func (Credential) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "[credential]") }

// bestSecret returns the form that answers the most kinds of request.
func (c Credential) bestSecret() secret {
	if c.given.empty() {
		return c.stored
	}
	return c.given
}

// Portable is a Credential as plain data, for the process that takes over. A field is never renamed or reused.
type Portable struct {
	Stored    string
	Plain     bool // Plain means that Stored is a password, whatever it looks like.
	Given     string
	ClientKey []byte
}

// Format hides the secrets under every verb.
func (Portable) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "[credential]") }

// Portable exports c's secrets.
func (c Credential) Portable() Portable {
	p := Portable{Stored: c.stored.text, Plain: c.stored.password != "", Given: c.given.text}
	if c.keys != nil {
		p.ClientKey = c.keys.ClientKey()
	}
	return p
}

// Adopt is the reverse of Portable.
func (k *Keyring) Adopt(user string, p Portable) Credential {
	c := Credential{stored: parseSecret(user, p.Stored), keyring: k}
	if p.Plain {
		c.stored = plainSecret(user, p.Stored)
	}
	if p.Given != "" {
		c.given = plainSecret(user, p.Given)
	}
	if verifier := c.stored.verifier; verifier != nil {
		if keys, ok := verifier.WithClientKey(p.ClientKey); ok {
			c.keys = &keys
			k.proved.put(*verifier, keys)
		}
	}
	return c
}
