package sqlscan

import (
	"unicode/utf8"

	"pooler/internal/proto"
)

// maxLiteral is how many bytes of a string literal are kept.
const maxLiteral = 1024

// token is valid until the lexer goes on.
type token struct {
	text   []byte // text is a word as typed, or a quoted value without its quoting.
	sym    symbol
	quoted bool
}

func (t token) isName() bool { return t.sym >= symName }

// appendName appends the identifier that a name token stands for.
func (e Encoding) appendName(dst []byte, t token) []byte {
	if t.quoted {
		return append(dst, e.truncate(t.text)...)
	}
	return e.appendLower(dst, e.truncate(t.text))
}

// truncate cuts a name between characters. The server cuts in its own encoding, which is taken to be the client's.
func (e Encoding) truncate(name []byte) []byte {
	if len(name) <= proto.MaxName {
		return name
	}
	if e != asciiSafe {
		n := 0
		for next := 0; next <= proto.MaxName; next += 1 + int(e.trailing(name[next])) {
			n = next
		}
		return name[:n]
	}
	for n := proto.MaxName; n > proto.MaxName-utf8.UTFMax; n-- {
		if utf8.RuneStart(name[n]) && utf8.Valid(name[:n]) {
			return name[:n]
		}
	}
	return name[:proto.MaxName]
}

func (e Encoding) appendLower(dst, text []byte) []byte {
	var trailing uint8
	for _, c := range text {
		if trailing > 0 {
			trailing--
		} else {
			trailing = e.trailing(c)
			c = lower(c)
		}
		dst = append(dst, c)
	}
	return dst
}

// appendUpTo appends as much of text as keeps dst within limit.
func appendUpTo(dst, text []byte, limit int) []byte {
	return append(dst, text[:min(len(text), limit-len(dst))]...)
}

// release empties a buffer for reuse, unless an unusual text has made it large.
func release(buf []byte) []byte {
	if cap(buf) > 2*maxLiteral {
		return nil
	}
	return buf[:0]
}
