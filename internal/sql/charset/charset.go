// Package charset converts text between PostgreSQL's encodings.
//
// Its tables are those of golang.org/x/text. Where they disagree with PostgreSQL's about a character, it is corrected
// or refused. C1 controls and private-use characters may be refused too.
package charset

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"
)

// Convert returns text in another encoding. The names are those that server_encoding and client_encoding report.
// Where nothing has to change, the result is text itself.
func Convert(text []byte, from, to string) ([]byte, error) {
	isHigh := func(c byte) bool { return c >= utf8.RuneSelf }
	if from == to || from == "SQL_ASCII" || to == "SQL_ASCII" || !slices.ContainsFunc(text, isHigh) {
		return text, nil
	}
	if lookup(from) == nil || lookup(to) == nil {
		return nil, fmt.Errorf("conversion between %s and %s is not supported", from, to)
	}
	decoded, ok := decode(text, from)
	if !ok {
		return nil, fmt.Errorf("invalid byte sequence for encoding %q", from)
	}
	encoded, ok := encode(decoded, to)
	if !ok {
		return nil, fmt.Errorf("a character in encoding %q has no equivalent in encoding %q", from, to)
	}
	return encoded, nil
}

func decode(text []byte, name string) ([]byte, bool) {
	decoded, err := lookup(name).NewDecoder().Bytes(text)
	if err != nil || differs(text, decoded, name) {
		return nil, false
	}
	// U+FFFD stands for bytes that the decoder could not read, unless the text really holds it.
	if bytes.Contains(decoded, []byte(string(utf8.RuneError))) {
		if back, ok := encode(decoded, name); !ok || !bytes.Equal(back, text) {
			return nil, false
		}
	}
	return swapDiffering(decoded, name), true
}

func encode(text []byte, name string) ([]byte, bool) {
	if name == "BIG5" {
		return encodeBig5(text)
	}
	encoded, err := lookup(name).NewEncoder().Bytes(swapDiffering(text, name))
	return encoded, err == nil && !differs(encoded, text, name)
}
