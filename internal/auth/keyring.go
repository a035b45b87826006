package auth

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"pooler/internal/auth/scram"
	"pooler/internal/config"
)

// maxCachedSalt bounds an entry's size, which a server could otherwise choose.
const maxCachedSalt = 128

// Keyring holds what must outlive a reload. It is bounded, and any goroutine may use it.
type Keyring struct {
	proved    lruCache[scram.Verifier, scram.Keys]
	stretched lruCache[stretchKey, scram.Keys]

	seedOnce sync.Once
	seed     digest // seed is the key for mock salts. The first Authenticator sets it.

	foundMD5 atomic.Bool // foundMD5 is set if the secret that a lookup last found was not a SCRAM verifier.
}

type stretchKey struct {
	password digest
	salting  scram.Salting
}

// NewKeyring makes an empty keyring. One serves the whole process.
func NewKeyring() *Keyring { return &Keyring{} }

// Complete adds the keys that any client has proved for c's verifier.
func (k *Keyring) Complete(c Credential) Credential {
	c.keyring = k
	if c.keys == nil && c.stored.verifier != nil {
		if keys, ok := k.proved.get(*c.stored.verifier); ok {
			c.keys = &keys
		}
	}
	return c
}

// Format hides the keys under every verb.
func (*Keyring) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "[keyring]") }

func (k *Keyring) cachedKeys(plain secret, salting scram.Salting) (scram.Keys, bool) {
	return k.stretched.get(stretchKey{plain.digest, salting})
}

func (k *Keyring) cacheKeys(plain secret, keys scram.Keys) {
	if len(keys.Salt) <= maxCachedSalt {
		k.stretched.put(stretchKey{plain.digest, keys.Salting}, keys)
	}
}

// keys stretches a password that we trust, unless that was done before.
func (k *Keyring) keys(ctx context.Context, plain secret, salting scram.Salting) (scram.Keys, error) {
	if keys, ok := k.cachedKeys(plain, salting); ok {
		return keys, nil
	}
	keys, err := scram.Derive(ctx, plain.password, salting)
	if err == nil {
		k.cacheKeys(plain, keys)
	}
	return keys, err
}

// saltSeed comes from a private key, so that a mock salt outlives a restart as a stored one does.
// Passwords and verifiers would not do: anyone could test guesses against the salts, offline.
func saltSeed(cfg *config.Config) digest {
	for _, file := range []string{cfg.ClientTLS.KeyFile, cfg.ServerTLS.KeyFile} {
		// A key that is in use and unreadable is reported where TLS is set up.
		if key, err := os.ReadFile(file); err == nil && bytes.Contains(key, []byte("PRIVATE KEY-----")) {
			return sha256.Sum256(append([]byte("made-up SCRAM salts\x00"), key...))
		}
	}
	var seed digest
	rand.Read(seed[:])
	return seed
}

// mockSalting is for users who have no stored verifier, known or not, as in PostgreSQL's mock authentication.
func (a *Authenticator) mockSalting(user string) scram.Salting {
	mac := hmac.New(sha256.New, a.keyring.seed[:])
	mac.Write([]byte(user))
	return scram.Salting{Salt: string(mac.Sum(nil)[:scram.SaltSize]), Iterations: a.iterations}
}
