package auth

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"os"

	"pooler/internal/auth/scram"
	"pooler/internal/config"
)

// saltSeed comes from a private key, so that a made-up salt outlives a restart as a stored one does.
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

// mockSalting serves users who have no stored verifier, known or not.
func (a *Authenticator) mockSalting(user string) scram.Salting {
	mac := hmac.New(sha256.New, a.keyring.seed[:])
	mac.Write([]byte(user))
	return scram.Salting{Salt: string(mac.Sum(nil)[:scram.SaltSize]), Iterations: a.iterations}
}
