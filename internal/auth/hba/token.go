package hba

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// token is one word. One that begins with a quote is never a keyword, a +role or an @file.
type token struct {
	text   string
	quoted bool
}

// field is a list of tokens that commas join.
type field []token

func (t token) is(keyword string) bool { return !t.quoted && t.text == keyword }

func (t token) hasSigil(sign string) bool {
	return !t.quoted && len(t.text) > 1 && strings.HasPrefix(t.text, sign)
}

func (t token) isPassword() bool { return strings.HasPrefix(t.text, "ldapbindpasswd=") }

// String is for messages. It leaves out an option's value, which may be a password on a broken line.
func (t token) String() string {
	if name, _, ok := strings.Cut(t.text, "="); ok {
		return strconv.Quote(name + "=...")
	}
	return strconv.Quote(t.text)
}

const blanks = " \t\r\n\v\f"

// split cuts a line into fields, and returns its comment. Unlike PostgreSQL, PgBouncer lets a list go on
// when a blank comes before the comma, and so do we.
func split(line string) (fields []field, comment string, err error) {
	joined := false
	for {
		line = strings.TrimLeft(line, blanks)
		if line == "" || line[0] == '#' {
			return fields, line, nil
		}
		if line[0] == ',' {
			joined = len(fields) > 0
			line = line[1:]
			continue
		}
		var word token
		word, line, err = cutToken(line)
		if err != nil {
			return nil, "", err
		}
		if !joined {
			fields = append(fields, nil)
		}
		fields[len(fields)-1] = append(fields[len(fields)-1], word)
		joined = false
	}
}

func cutToken(line string) (word token, rest string, err error) {
	var text strings.Builder
	word.quoted = line[0] == '"'
	inside := false
	for line != "" {
		r, size := utf8.DecodeRuneInString(line)
		if !inside && strings.ContainsRune(blanks+",#", r) {
			break
		}
		switch {
		case inside && strings.HasPrefix(line, `""`):
			text.WriteByte('"')
			size = 2
		case r == '"':
			inside = !inside
		case !inside && isLookalike(r):
			return token{}, "", fmt.Errorf("character %U is neither a plain space nor a plain quote: retype it, or put the word in double quotes", r)
		default:
			text.WriteString(line[:size])
		}
		line = line[size:]
	}
	if inside {
		return token{}, "", errors.New("a double quote is not closed")
	}
	word.text = text.String()
	return word, line, nil
}

// isLookalike spots spaces and quotes that pasting leaves behind. As part of a name, one would silently disable a reject line.
func isLookalike(r rune) bool {
	return unicode.IsSpace(r) || unicode.IsControl(r) || strings.ContainsRune("\u200b\ufeff“”", r)
}
