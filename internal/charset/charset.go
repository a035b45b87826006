// Package charset converts text between PostgreSQL's encodings.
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
	source, target := lookup(from), lookup(to)
	if source == nil || target == nil {
		return nil, fmt.Errorf("conversion between %s and %s is not supported", from, to)
	}
	decoded, err := source.NewDecoder().Bytes(text)
	if err != nil || replaced(decoded, text, from) {
		return nil, fmt.Errorf("invalid byte sequence for encoding %q", from)
	}
	encoded, err := target.NewEncoder().Bytes(decoded)
	if err != nil || extended(encoded, to) {
		return nil, fmt.Errorf("a character in encoding %q has no equivalent in encoding %q", from, to)
	}
	return encoded, nil
}

// replaced reports whether a decoder put U+FFFD for bytes that it could not read, rather than for U+FFFD itself.
func replaced(decoded, text []byte, from string) bool {
	if !bytes.Contains(decoded, []byte(string(utf8.RuneError))) {
		return false
	}
	back, err := lookup(from).NewEncoder().Bytes(decoded)
	return err != nil || !bytes.Equal(back, text)
}

// extended reports whether text uses what UHC adds to EUC_KR, or GBK to EUC_CN: x/text has only the supersets.
func extended(text []byte, name string) bool {
	if name != "EUC_KR" && name != "EUC_CN" {
		return false
	}
	const lowest = 0xa1
	for i := 0; i < len(text); i++ {
		if text[i] >= utf8.RuneSelf {
			if text[i] < lowest || i+1 == len(text) || text[i+1] < lowest {
				return true
			}
			i++
		}
	}
	return false
}
