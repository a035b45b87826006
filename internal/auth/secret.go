package auth

import (
	"crypto/md5"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"strings"

	"pooler/internal/auth/scram"
)

type digest = [sha256.Size]byte

// secret is a password in one of the forms in which it is stored. It is immutable.
// The zero secret matches no password.
type secret struct {
	text     string          // text is the secret as it was given.
	password string          // password is empty unless the secret is known in plain text.
	md5      string          // md5 is md5(password + user) in hex, or empty if only a verifier is stored.
	verifier *scram.Verifier // verifier is nil unless one is stored.
	digest   digest          // digest is the hash of text. Comparing it reveals neither content nor length.
}

// parseSecret treats text that is neither a verifier nor an md5 hash as a password, as PostgreSQL does.
func parseSecret(user, text string) secret {
	if text == "" {
		return secret{}
	}
	if verifier, ok := scram.ParseVerifier(text); ok {
		return secret{text: text, verifier: &verifier, digest: sha256.Sum256([]byte(text))}
	}
	hash, prefixed := strings.CutPrefix(text, "md5")
	if prefixed && len(hash) == 2*md5.Size && strings.Trim(hash, "0123456789abcdef") == "" {
		return secret{text: text, md5: hash, digest: sha256.Sum256([]byte(text))}
	}
	return plainSecret(user, text)
}

// plainSecret treats password as plain text, even if it looks like a hash.
func plainSecret(user, password string) secret {
	return secret{text: password, password: password, md5: md5Hex(password + user), digest: sha256.Sum256([]byte(password))}
}

func (s secret) empty() bool { return s.md5 == "" && s.verifier == nil }

func (s secret) same(other secret) bool {
	return subtle.ConstantTimeCompare(s.digest[:], other.digest[:]) == 1
}

// md5Response is the answer to an md5 challenge.
func (s secret) md5Response(salt [4]byte) string { return "md5" + md5Hex(s.md5+string(salt[:])) }

func md5Hex(text string) string {
	sum := md5.Sum([]byte(text))
	return hex.EncodeToString(sum[:])
}
