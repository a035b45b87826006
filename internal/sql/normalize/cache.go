package normalize

import (
	"hash/maphash"
	"regexp"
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
	// key is a hash of the exact text, which is much quicker to work out than its fingerprint.
	key uint64
}

var quotedName = regexp.MustCompile(`"[^"]*"?`)

// AfterError returns what to count a failed statement as. Where the server could not read a text, neither could this
// package, so what looks like a name may be a value.
func (s *Statement) AfterError(code string) *Statement {
	const syntaxError, undefinedColumn = "42601", "42703"
	switch code {
	case syntaxError:
		return newStatement(0, []byte("(syntax error)"))
	case undefinedColumn:
		return newStatement(0, []byte(quotedName.ReplaceAllString(s.Text, "?")))
	}
	return s
}

// Cache saves making the same Statement again. Any goroutine may use it.
type Cache struct {
	seed   maphash.Seed
	places [256]atomic.Pointer[Statement]
}

// NewCache returns an empty one.
func NewCache() *Cache { return &Cache{seed: maphash.MakeSeed()} }

func (c *Cache) statement(text []byte) *Statement {
	key := maphash.Bytes(c.seed, text)
	place := &c.places[key%uint64(len(c.places))]
	if known := place.Load(); known != nil && known.key == key {
		return known
	}
	made := newStatement(key, text)
	place.Store(made)
	return made
}

func newStatement(key uint64, text []byte) *Statement {
	made := &Statement{Fingerprint: fingerprintOf(text), Text: string(text[:min(len(text), maxText)]), key: key}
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
