package config

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"
)

const (
	maxIncludeDepth = 10    // maxIncludeDepth is PgBouncer's limit.
	maxIncludes     = 10000 // maxIncludes bounds the total, since a few files can multiply each other without a cycle.
)

// An iniLine is a section's header, or a key with its value.
type iniLine struct {
	place      string // place is "file:line".
	isHeader   bool
	key, value string
}

// An iniScanner passes on the lines of a file and of those that it includes.
type iniScanner struct {
	readText func(file string) (string, error)
	handle   func(iniLine) error

	open           []os.FileInfo // open is the chain of includes being read.
	includes, size int
}

func (s *iniScanner) scanFile(file string) error {
	text, err := s.readText(file)
	if err != nil {
		return err
	}
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	s.size += len(text)
	switch {
	case slices.ContainsFunc(s.open, func(open os.FileInfo) bool { return os.SameFile(open, info) }):
		return fmt.Errorf("%s includes itself", file)
	case len(s.open) > maxIncludeDepth:
		return fmt.Errorf("files are included more than %d deep", maxIncludeDepth)
	case s.size > maxFileSize || s.includes > maxIncludes:
		return fmt.Errorf("the included files come to more than %d MiB or %d files", maxFileSize>>20, maxIncludes)
	}
	s.open = append(s.open, info)
	defer func() { s.open = s.open[:len(s.open)-1] }()
	for number, line := range numberedLines(text) {
		place := fmt.Sprintf("%s:%d", file, number)
		if err := s.scanLine(place, line); err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
	}
	return nil
}

func (s *iniScanner) scanLine(place, line string) error {
	if strings.ContainsRune(line, 0) {
		return errNUL
	}
	for line = trimSpace(line); strings.HasPrefix(line, "["); line = trimSpace(line) {
		name, rest, closed := strings.Cut(line[1:], "]")
		if !closed {
			return errors.New("the section's name has no closing ]")
		}
		if err := s.handle(iniLine{place: place, isHeader: true, key: trimSpace(name)}); err != nil {
			return err
		}
		line = rest
	}
	if line == "" || line[0] == ';' || line[0] == '#' {
		return nil
	}
	if end := strings.IndexAny(line, blanks); end >= 0 && strings.EqualFold(line[:end], "%include") {
		s.includes++
		return s.scanFile(trimSpace(line[end:]))
	}
	key, value, err := cutKey(line)
	if err != nil {
		return withSpaceHint(line, err)
	}
	return withSpaceHint(line, s.handle(iniLine{place: place, key: key, value: value}))
}

func withSpaceHint(line string, err error) error {
	if err != nil && strings.ContainsRune(line, noBreakSpace) {
		return fmt.Errorf("%w; %s", err, retypeSpace)
	}
	return err
}

// cutKey splits a line that is not blank. Its errors do not quote it, since it may hold a password.
func cutKey(line string) (key, value string, _ error) {
	var rest string
	if line[0] == '\'' || line[0] == '"' {
		key, rest, _ = unquote(line)
	} else {
		rest = strings.TrimLeftFunc(line, func(r rune) bool {
			return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_.-*", r)
		})
		key = line[:len(line)-len(rest)]
	}
	value, found := strings.CutPrefix(trimSpace(rest), "=")
	if key == "" || !found {
		return "", "", errors.New("write name = value, [section] or %include FILE; a name with other than letters, digits and _ . - * needs single quotes")
	}
	return key, trimSpace(value), nil
}

// trimSpace leaves non-ASCII spaces alone, since a password may end in one.
func trimSpace(text string) string { return strings.Trim(text, blanks+"\v\f") }

const blanks = " \t"

type pair struct{ key, value string }

// parsePairs reads key=value words. A value in single quotes may hold blanks, and a quote written twice.
// No error quotes the text: after a missing quote, any word may be a piece of a password.
func parsePairs(text string) (pairs []pair, _ error) {
	for text = strings.Trim(text, blanks); text != ""; text = strings.TrimLeft(text, blanks) {
		if len(pairs) == 0 && strings.ContainsAny(text[:1], `"'`) {
			return nil, errors.New("write the key=value items with no quotes around them all")
		}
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
