package config

import (
	"errors"
	"fmt"
	"strings"
)

const blanks = " \t"

type pair struct{ key, value string }

// parsePairs reads key=value words. A value in single quotes may hold blanks, and a quote written twice.
// No error quotes the text: after a missing quote, any word may be a piece of a password.
func parsePairs(text string) (pairs []pair, _ error) {
	for text = strings.Trim(text, blanks); text != ""; text = strings.TrimLeft(text, blanks) {
		key, rest, found := strings.Cut(text, "=")
		key = strings.TrimRight(key, blanks)
		if !found || key == "" || strings.ContainsAny(key, blanks+":/@") { // The characters :/@ suggest a pasted URL.
			return nil, fmt.Errorf("item %d is not key=value (a value with a space needs single quotes, and a comment its own line)", len(pairs)+1)
		}
		value, rest, err := cutValue(strings.TrimLeft(rest, blanks))
		if err != nil {
			return nil, fmt.Errorf("item %d %w", len(pairs)+1, err)
		}
		pairs = append(pairs, pair{strings.ToLower(key), value})
		text = rest
	}
	return pairs, nil
}

func cutValue(text string) (value, rest string, _ error) {
	if text == "" {
		return "", "", errors.New("has no value")
	}
	if text[0] != '\'' {
		if end := strings.IndexAny(text, blanks); end >= 0 {
			return text[:end], text[end:], nil
		}
		return text, "", nil
	}
	value, rest, closed := unquote(text)
	if !closed {
		return "", "", errors.New("has no closing quote")
	}
	// PgBouncer skips whichever character follows the quote, so files have a comma or semicolon there.
	if rest != "" && !strings.ContainsAny(rest[:1], blanks+",;") {
		return "", "", errors.New("goes on after its closing quote: write a quote inside a value twice")
	}
	return value, rest[min(1, len(rest)):], nil
}

// unquote takes a field off text, whose first character is the quote. Inside it, two quotes stand for one.
func unquote(text string) (field, rest string, closed bool) {
	quote := text[:1]
	for i := 1; i < len(text); i++ {
		if strings.HasPrefix(text[i:], quote+quote) {
			i++
		} else if text[i] == text[0] {
			return strings.ReplaceAll(text[1:i], quote+quote, quote), text[i+1:], true
		}
	}
	return "", "", false
}
