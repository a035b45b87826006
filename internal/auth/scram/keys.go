package scram

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/xdg-go/stringprep"
	"golang.org/x/text/unicode/norm"
)

const (
	// Mechanism is the SASL name, which also begins a stored verifier.
	Mechanism = "SCRAM-SHA-256"
	// DefaultIterations and SaltSize are PostgreSQL's.
	DefaultIterations = 4096
	SaltSize          = 16
)

type key = [sha256.Size]byte

// Salting says how a password is stretched. The server tells it to anyone who asks.
type Salting struct {
	Salt       string // Salt holds raw bytes, not base64.
	Iterations int
}

// Verifier is what a server stores: enough to check a login, not to make one.
type Verifier struct {
	Salting
	storedKey, serverKey key
}

// Keys are enough to log in to a server that stores their Verifier.
type Keys struct {
	Verifier
	clientKey key
}

// ParseVerifier reads SCRAM-SHA-256$iterations:salt$StoredKey:ServerKey, as in pg_authid.
func ParseVerifier(text string) (Verifier, bool) {
	fields := strings.Split(text, "$")
	if len(fields) != 3 || fields[0] != Mechanism {
		return Verifier{}, false
	}
	iterations, salt, _ := strings.Cut(fields[1], ":")
	stored, server, _ := strings.Cut(fields[2], ":")
	salting, saltingOK := parseSalting(salt, iterations)
	storedKey, storedOK := parseKey(stored)
	serverKey, serverOK := parseKey(server)
	return Verifier{salting, storedKey, serverKey}, saltingOK && storedOK && serverOK
}

// Equal compares the keys in constant time.
func (v Verifier) Equal(other Verifier) bool {
	stored, server := equal(v.storedKey, other.storedKey), equal(v.serverKey, other.serverKey)
	return stored && server && v.Salting == other.Salting
}

// ClientKey returns the secret that, with the Verifier, makes up the Keys.
func (k Keys) ClientKey() []byte { return k.clientKey[:] }

// WithClientKey returns the Keys, if clientKey is the one that v checks for.
func (v Verifier) WithClientKey(clientKey []byte) (Keys, bool) {
	if len(clientKey) != sha256.Size || !equal(sha256.Sum256(clientKey), v.storedKey) {
		return Keys{}, false
	}
	return Keys{v, key(clientKey)}, true
}

// Derive stretches a password. It fails only when ctx ends.
func Derive(ctx context.Context, password string, salting Salting) (Keys, error) {
	// This is PBKDF2's first block. crypto/pbkdf2 cannot be interrupted, and a server chooses the count.
	mac := hmac.New(sha256.New, []byte(normalize(password)))
	block := []byte(salting.Salt + "\x00\x00\x00\x01")
	var salted key
	for i := range salting.Iterations {
		if i%1024 == 0 && ctx.Err() != nil {
			return Keys{}, ctx.Err()
		}
		mac.Reset()
		mac.Write(block)
		block = mac.Sum(block[:0])
		subtle.XORBytes(salted[:], salted[:], block)
	}
	clientKey := sign(salted, "Client Key")
	return Keys{Verifier{salting, sha256.Sum256(clientKey[:]), sign(salted, "Server Key")}, clientKey}, nil
}

// normalize applies SASLprep. Like PostgreSQL, it uses a password that SASLprep refuses as it is.
func normalize(password string) string {
	if !utf8.ValidString(password) {
		return password
	}
	// Where libraries differ from PostgreSQL: it maps these two characters so, and it looks for
	// prohibited characters and mixed directions before normalising, not after.
	profile := stringprep.SASLprep
	profile.Normalize = false
	profile.Mappings = append([]stringprep.Mapping{{0x200b: {' '}, 0x1806: {}}}, profile.Mappings...)
	mapped, err := profile.Prepare(password)
	if err != nil || mapped == "" {
		return password
	}
	return norm.NFKC.String(mapped)
}

func parseSalting(salt, iterations string) (Salting, bool) {
	raw, saltErr := base64.StdEncoding.DecodeString(salt)
	count, countErr := strconv.ParseUint(iterations, 10, 31)
	return Salting{string(raw), int(count)}, saltErr == nil && countErr == nil && len(raw) > 0 && count > 0
}

func parseKey(text string) (key, bool) {
	raw, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(raw) != sha256.Size {
		return key{}, false
	}
	return key(raw), true
}

func sign(k key, text string) key {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte(text))
	return key(mac.Sum(nil))
}

func xor(a, b key) key {
	subtle.XORBytes(a[:], a[:], b[:])
	return a
}

func equal(a, b key) bool { return hmac.Equal(a[:], b[:]) }
