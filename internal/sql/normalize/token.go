package normalize

import "bytes"

// Package sqlscan splits text by the same rules, but keeps neither operators nor places. These are for a text that is all
// in hand. Whatever is not closed runs to the end.

type tokenKind uint8

const (
	space tokenKind = iota
	comment
	constant
	// word is a keyword, a name with or without quotes, or a parameter.
	word
	// symbol is any other byte.
	symbol
)

func isSpace(c byte) bool  { return c == ' ' || c-'\t' <= '\r'-'\t' }
func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 || c == '_' || c >= 0x80 }
func inWord(c byte) bool   { return isLetter(c) || isDigit(c) || c == '$' }

// at returns 0 past the end.
func at(text []byte, i int) byte {
	if i < len(text) {
		return text[i]
	}
	return 0
}

// nextToken measures the token at the start of a text.
func nextToken(text []byte, backslashEscapes bool) (tokenKind, int) {
	switch c, next := text[0], at(text, 1); {
	case isSpace(c):
		return space, 1
	case isLetter(c):
		return wordOrString(text, backslashEscapes)
	case isDigit(c), c == '.' && isDigit(next):
		return constant, numberSize(text)
	case c == '\'':
		return constant, stringEnd(text, 1, backslashEscapes)
	case c == '"':
		return word, endOf(text, 1, `"`)
	case c == '$':
		return parameterOrString(text)
	case c == '-' && next == '-':
		return comment, lineEnd(text, 0)
	case c == '/' && next == '*':
		return comment, blockCommentSize(text)
	}
	return symbol, 1
}

func wordOrString(text []byte, backslashEscapes bool) (tokenKind, int) {
	size := 1
	for size < len(text) && inWord(text[size]) {
		size++
	}
	if size > 1 {
		return word, size
	}
	switch prefix, next := text[0]|0x20, at(text, 1); {
	case next == '\'' && (prefix == 'e' || prefix == 'n' || prefix == 'b' || prefix == 'x'):
		return constant, stringEnd(text, 2, prefix == 'e' || prefix == 'n' && backslashEscapes)
	case prefix == 'u' && next == '&' && at(text, 2) == '\'':
		return constant, stringEnd(text, 3, false)
	}
	return word, 1
}

// numberSize takes letters too, for an exponent or a base.
func numberSize(text []byte) int {
	size := 1
	for ; size < len(text); size++ {
		c := text[size]
		signsExponent := (c == '-' || c == '+') && text[size-1]|0x20 == 'e' && isDigit(at(text, size+1))
		if !isDigit(c) && !isLetter(c) && c != '.' && !signsExponent {
			break
		}
	}
	return size
}

// stringEnd finds the end of a string whose content begins at i.
func stringEnd(text []byte, i int, escapes bool) int {
	for ; i < len(text); i++ {
		switch {
		case text[i] == '\\' && escapes, text[i] == '\'' && at(text, i+1) == '\'':
			i++
		case text[i] == '\'':
			next := continuation(text, i+1)
			if next == 0 {
				return i + 1
			}
			i = next
		}
	}
	return len(text)
}

// continuation returns the place of a quote on a later line, with which a string that has ended at i goes on, or else 0.
func continuation(text []byte, i int) int {
	newLine := false
	for i < len(text) {
		switch c := text[i]; {
		case c == '\'' && newLine:
			return i
		case c == '-' && at(text, i+1) == '-':
			i = lineEnd(text, i)
		case isSpace(c):
			newLine = newLine || c == '\n' || c == '\r'
			i++
		default:
			return 0
		}
	}
	return 0
}

func parameterOrString(text []byte) (tokenKind, int) {
	size := 1
	if isDigit(at(text, 1)) {
		for isDigit(at(text, size)) {
			size++
		}
		return word, size
	}
	for isLetter(at(text, size)) || isDigit(at(text, size)) {
		size++
	}
	if at(text, size) != '$' {
		return symbol, 1
	}
	return constant, endOf(text, size+1, string(text[:size+1]))
}

// endOf returns the place after the next closing text from i on.
func endOf(text []byte, i int, closing string) int {
	if found := bytes.Index(text[i:], []byte(closing)); found >= 0 {
		return i + found + len(closing)
	}
	return len(text)
}

func lineEnd(text []byte, i int) int {
	if found := bytes.IndexAny(text[i:], "\r\n"); found >= 0 {
		return i + found
	}
	return len(text)
}

func blockCommentSize(text []byte) int {
	for i, depth := 0, 0; i+1 < len(text); i++ {
		switch string(text[i : i+2]) {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			i++
			if depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}
