package classify

import (
	"bytes"

	"pooler/internal/sql/sqlscan"
)

// OnlyReads reports whether text is one SELECT that, as far as the text shows, touches no connection state.
func OnlyReads(text []byte, options sqlscan.Options) bool {
	if !isSelect(text) || MaySignal(text) {
		return false
	}
	found := sqlscan.Scan(text, options)
	return found.Statements == 1 && !found.Effects().Any()
}

// isSelect allows the comments that frameworks put first. It gives up on a nested comment.
func isSelect(text []byte) bool {
	const keyword = "select"
	for {
		text = bytes.TrimLeft(text, " \t\r\n")
		comment, found := bytes.CutPrefix(text, []byte("/*"))
		if !found {
			return len(text) > len(keyword) && bytes.EqualFold(text[:len(keyword)], []byte(keyword))
		}
		comment, text, found = bytes.Cut(comment, []byte("*/"))
		if !found || bytes.Contains(comment, []byte("/*")) {
			return false
		}
	}
}

// Fingerprint hashes a text without its numbers and strings. It is never 0. A false match costs only time.
func Fingerprint(text []byte) uint64 {
	const offset, prime = 14695981039346656037, 1099511628211 // These are FNV-1a's.
	hash := uint64(offset)
	inString, inName := false, false
	for _, c := range text {
		inString = inString != (c == '\'')
		isDigit := c >= '0' && c <= '9'
		// The digits of t1 belong to the name.
		inName = c == '_' || c > '~' || c|0x20 >= 'a' && c|0x20 <= 'z' || inName && isDigit
		if !inString && (inName || !isDigit) {
			hash = (hash ^ uint64(c)) * prime
		}
	}
	return hash | 1<<63
}
