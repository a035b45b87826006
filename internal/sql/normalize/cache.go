package normalize

import (
	"strings"
	"sync/atomic"
)

// Statement stands for all texts with one fingerprint. It is immutable.
type Statement struct {
	Fingerprint uint64
	// Text has no constants and no comments. It may be cut short.
	Text string
	// OnlyBegins is set for a lone BEGIN or START TRANSACTION.
	OnlyBegins bool
}

// Cache saves making the same Statement again. Any goroutine may use it. The zero value is empty.
type Cache [256]atomic.Pointer[Statement]

func (c *Cache) statement(text []byte) *Statement {
	fingerprint := fingerprintOf(text)
	place := &c[fingerprint%uint64(len(c))]
	if known := place.Load(); known != nil && known.Fingerprint == fingerprint {
		return known
	}
	made := newStatement(fingerprint, text)
	place.Store(made)
	return made
}

func newStatement(fingerprint uint64, text []byte) *Statement {
	made := &Statement{Fingerprint: fingerprint, Text: string(text[:min(len(text), maxText)])}
	if len(text) > maxText {
		made.Text += "..."
	}
	first, _, _ := strings.Cut(made.Text, " ")
	made.OnlyBegins = (strings.EqualFold(first, "begin") || strings.EqualFold(first, "start")) && !strings.Contains(made.Text, ";")
	made.Text = strings.ToValidUTF8(made.Text, "\uFFFD")
	return made
}

// fingerprintOf is FNV-1a, so that it is the same in every process. Outside quotes it ignores case, and the spaces that
// separate no words.
func fingerprintOf(text []byte) uint64 {
	const offset, prime = 14695981039346656037, 1099511628211
	hash, quoted := uint64(offset), false
	for i, c := range text {
		switch {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == ' ' && (i == 0 || i+1 == len(text) || !inWord(text[i-1]) || !inWord(text[i+1])):
			continue
		case c-'A' < 26:
			c |= 0x20
		}
		hash = (hash ^ uint64(c)) * prime
	}
	return hash
}
