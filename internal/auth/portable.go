package auth

import "fmt"

// Portable is a Credential as plain data, for the process that takes over. A field is never renamed or reused.
type Portable struct {
	Stored    string
	Plain     bool // Stored is a password, whatever it looks like
	Given     string
	ClientKey []byte
}

// Format hides the secrets under every verb.
func (Portable) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "[credential]") }

// Portable gives up c's secrets.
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
