package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
)

// A node is one key of a TOML file, with its value and its place.
type node struct {
	key      string
	value    any
	file     string
	line     int
	children []node // children are in the file's order.
}

func (c *Config) readTOML(file, text string) error {
	var top map[string]toml.Primitive
	meta, err := toml.Decode(text, &top)
	if err != nil {
		return syntaxError(file, text, err)
	}
	sections, err := nodes(&meta, file, top)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	for _, section := range sections {
		if err := c.readSection(section); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) readSection(section node) error {
	switch section.key {
	case "pooler":
		return readSettings(section, globalScope(), &c.Settings)
	case "peers":
		return readEntries(section, peerScope(), c.addPeer)
	case "databases":
		c.mayBeEmpty = true
		return readEntries(section, databaseScope(), c.addDatabase)
	case "users":
		return readEntries(section, userScope(), c.addUser)
	case "applications":
		return readEntries(section, applicationScope(), c.addApplication)
	case "pgbouncer":
		return section.fail(errors.New("in TOML, the [pgbouncer] section is called [pooler]"))
	}
	if sections := sectionsOf(section.key); sections != "" && !section.isTable() {
		return section.fail(fmt.Errorf("%s belongs in %s", section.key, sections))
	}
	suggestion, _ := nearest(section.key, []string{"pooler", "databases", "users", "peers", "applications"})
	return section.fail(fmt.Errorf("unknown section %q; the nearest known one is [%s]", section.key, suggestion))
}

func readEntries[T any](section node, sc scope[T], add func(name string, entry *T) error) error {
	if !section.isTable() {
		return section.notASection(sc.section)
	}
	for _, n := range section.children {
		entry := sc.defaults()
		if err := readSettings(n, sc, entry); err != nil {
			return err
		}
		if err := add(n.key, entry); err != nil {
			return n.fail(err)
		}
	}
	return nil
}

func readSettings[T any](section node, sc scope[T], target *T) error {
	if !section.isTable() {
		return section.notASection(sc.section)
	}
	for _, n := range section.children {
		if n.isTable() {
			return n.fail(fmt.Errorf("%s cannot hold the section %q; a name with a dot in it needs quotes", sc.section, n.key))
		}
		s, err := sc.find(n.key)
		if err != nil {
			return n.fail(err)
		}
		text, err := valueText(n.value, s.wantsText(), s.fromArray)
		if err != nil {
			return n.fail(fmt.Errorf("%s: %w", n.key, err))
		}
		if err := s.set(target, text); err != nil {
			return n.fail(err)
		}
	}
	return nil
}

// valueText spells a TOML value as the text that settings are set from.
func valueText(value any, wantsText bool, fromArray func([]any) (string, error)) (string, error) {
	if text, ok := value.(string); ok {
		return text, nil
	}
	if items, ok := value.([]any); ok && fromArray != nil {
		return fromArray(items)
	}
	// A number has lost its spelling by now: the password 1_000 would become 1000.
	if wantsText {
		return "", errors.New("write the value as a string, in quotes")
	}
	switch value := value.(type) {
	case int64, bool:
		return fmt.Sprint(value), nil
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	}
	return "", errors.New("write one number, string or boolean")
}

func listText(items []any) (string, error) {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i], _ = item.(string)
		if texts[i] == "" || strings.ContainsFunc(texts[i], separatesItems) {
			return "", fmt.Errorf("item %d must be one name in quotes, with no comma or space in it", i+1)
		}
	}
	return strings.Join(texts, ","), nil
}

func (n node) isTable() bool {
	_, ok := n.value.(map[string]any)
	return ok
}

func (n node) fail(err error) error { return fmt.Errorf("%s:%d: %w", n.file, n.line, err) }

func (n node) notASection(want string) error {
	return n.fail(fmt.Errorf("%q must be a section: write %s, with one setting on each line below it", n.key, want))
}

func nodes(meta *toml.MetaData, file string, table map[string]toml.Primitive) ([]node, error) {
	var all []node
	for _, key := range slices.Sorted(maps.Keys(table)) {
		n := node{key: key, file: file}
		if found, ok := errors.AsType[toml.ParseError](meta.PrimitiveDecode(table[key], &lineFinder{&n.value})); ok {
			n.line = found.Position.Line
		}
		if n.isTable() {
			var inner map[string]toml.Primitive
			err := meta.PrimitiveDecode(table[key], &inner)
			if err == nil {
				n.children, err = nodes(meta, file, inner)
			}
			if err != nil {
				return nil, err
			}
		}
		if n.line == 0 && len(n.children) > 0 { // An implicit table has no line of its own.
			n.line = n.children[0].line
		}
		all = append(all, n)
	}
	slices.SortStableFunc(all, func(a, b node) int { return a.line - b.line })
	return all, nil
}

// A lineFinder takes a value and then fails, because the decoder tells a key's line only in an error.
type lineFinder struct{ value *any }

func (p *lineFinder) UnmarshalTOML(value any) error {
	*p.value = value
	return errors.ErrUnsupported
}

// syntaxError rewords the decoder's error, which quotes the offending text and so may show a password.
func syntaxError(file, text string, err error) error {
	syntax, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		return fmt.Errorf("%s: %w", file, err)
	}
	lines := strings.Split(text, "\n")
	number := min(max(syntax.Position.Line, 1), len(lines))
	cause := syntax.Message
	line := strings.TrimSuffix(lines[number-1], "\r")
	near := strings.ToLower(syntax.LastKey + line)
	switch {
	case strings.Contains(line, "\r"):
		cause = "a line ends in a bare carriage return: save the file with LF or CRLF line endings"
	case strings.Contains(near, "passw"), strings.Contains(near, "ldap"):
		cause = "invalid TOML at a password: set it once, in straight quotes ('single' ones keep a backslash)"
	case strings.HasPrefix(cause, "expected value"), strings.Contains(cause, "leading zero"), strings.HasPrefix(cause, "Invalid"),
		strings.HasPrefix(cause, "expected a top-level item to end"):
		cause += ` (anything but a plain number or boolean needs straight quotes: "text", "500ms", "0770")`
	}
	return fmt.Errorf("%s:%d: %s", file, number, cause)
}
