package auth

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"pooler/internal/auth/scram"
)

// maxKeptSalt bounds an entry's size, which a server could otherwise choose.
const maxKeptSalt = 128

// Keyring holds what must outlive a reload. It is bounded, and any goroutine may use it.
type Keyring struct {
	proved    recent[scram.Verifier, scram.Keys]
	stretched recent[stretching, scram.Keys]

	seedOnce sync.Once
	seed     digest // of made-up salts; the first Authenticator sets it

	foundMD5 atomic.Bool // the latest secret that a lookup found is no verifier
}

type stretching struct {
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

func (k *Keyring) recall(plain secret, salting scram.Salting) (scram.Keys, bool) {
	return k.stretched.get(stretching{plain.digest, salting})
}

func (k *Keyring) keep(plain secret, keys scram.Keys) {
	if len(keys.Salt) <= maxKeptSalt {
		k.stretched.put(stretching{plain.digest, keys.Salting}, keys)
	}
}

// keys stretches a password that we trust, unless that was done before.
func (k *Keyring) keys(ctx context.Context, plain secret, salting scram.Salting) (scram.Keys, error) {
	if keys, ok := k.recall(plain, salting); ok {
		return keys, nil
	}
	keys, err := scram.Derive(ctx, plain.password, salting)
	if err == nil {
		k.keep(plain, keys)
	}
	return keys, err
}
