package scram

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// ErrMismatch means that the peer's well-formed proof or signature is for another password.
var ErrMismatch = errors.New("the SCRAM proof does not match")

// attributes returns the values of the attributes that must begin a message, named by one letter
// each. Optional extensions may follow. A mandatory one comes first, and so is refused.
func attributes(message, names string) ([]string, error) {
	if strings.IndexByte(message, 0) >= 0 {
		return nil, errors.New("the message contains a zero byte")
	}
	values := make([]string, len(names))
	for i, name := range names {
		var field string
		var found bool
		field, message, _ = strings.Cut(message, ",")
		values[i], found = strings.CutPrefix(field, string(name)+"=")
		if !found {
			return nil, fmt.Errorf(`expected attribute "%c"`, name)
		}
	}
	return values, nil
}

func validNonce(nonce string) bool {
	return nonce != "" && !strings.ContainsFunc(nonce, func(r rune) bool { return r < '!' || r > '~' })
}

func encode(raw []byte) string { return base64.StdEncoding.EncodeToString(raw) }
