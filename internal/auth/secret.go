package auth

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"strings"
	"sync"

	"pooler/internal/scram"
)

// maxSaltings bounds a secret's cache. Each server salts the same password in its own way.
const maxSaltings = 64

// secret is one entry of the auth file. The zero secret matches no password.
type secret struct {
	password string          // empty unless it is stored in plain text
	md5      string          // hex of md5(password + user); empty if only a verifier is stored
	verifier *scram.Verifier // nil unless one is stored

	mu      sync.Mutex
	derived map[scram.Salting]scram.Keys // guarded by mu
}

// parseSecret takes what is neither a verifier nor an md5 hash for a password, as PostgreSQL does.
func parseSecret(user, text string) *secret {
	if text == "" {
		return &secret{}
	}
	if verifier, ok := scram.ParseVerifier(text); ok {
		return &secret{verifier: &verifier}
	}
	hash, prefixed := strings.CutPrefix(text, "md5")
	if prefixed && len(hash) == 2*md5.Size && strings.Trim(hash, "0123456789abcdef") == "" {
		return &secret{md5: hash}
	}
	return &secret{password: text, md5: md5Hex(text + user)}
}

// keys stretches the plain password, unless that was done before.
func (s *secret) keys(ctx context.Context, salting scram.Salting) (keys scram.Keys, cached bool, err error) {
	s.mu.Lock()
	keys, cached = s.derived[salting]
	s.mu.Unlock()
	if cached {
		return keys, true, nil
	}
	// Unlocked, so that one server's huge iteration count holds up no other login.
	if keys, err = scram.Derive(ctx, s.password, salting); err != nil {
		return keys, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.derived == nil || len(s.derived) >= maxSaltings {
		s.derived = map[scram.Salting]scram.Keys{}
	}
	s.derived[salting] = keys
	return keys, false, nil
}

// md5Response is the answer to an md5 challenge.
func (s *secret) md5Response(salt [4]byte) string { return "md5" + md5Hex(s.md5+string(salt[:])) }

func md5Hex(text string) string {
	sum := md5.Sum([]byte(text))
	return hex.EncodeToString(sum[:])
}
