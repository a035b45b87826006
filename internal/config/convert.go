package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// TOML spells c as a TOML file that behaves the same, wherever it is saved. It holds the databases' passwords.
func (c *Config) TOML() string {
	var out strings.Builder
	out.WriteString(c.transparencyNote())
	global := c.Settings
	if global.ConfFile == c.source.File {
		global.ConfFile = "" // Otherwise the first reload would go back to the old file.
	}
	writeSection(&out, "pooler", globalScope(), &global)
	if len(c.Databases) == 0 {
		out.WriteString("\n[databases]\n")
	}
	databases, users, peers := databaseScope(), userScope(), peerScope()
	for _, name := range slices.Sorted(maps.Keys(c.Databases)) {
		db := *c.Databases[name]
		if db.DBName == name && name != fallbackName {
			db.DBName = ""
		}
		writeSection(&out, "databases."+tomlKey(name), databases, &db)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Users)) {
		writeSection(&out, "users."+tomlKey(name), users, c.Users[name])
	}
	for _, id := range slices.Sorted(maps.Keys(c.Peers)) {
		writeSection(&out, "peers."+strconv.Itoa(id), peers, c.Peers[id])
	}
	for _, pattern := range slices.Sorted(maps.Keys(c.Applications)) {
		writeSection(&out, "applications."+tomlKey(pattern), applicationScope(), c.Applications[pattern])
	}
	return strings.TrimPrefix(out.String(), "\n")
}

func (c *Config) transparencyNote() string {
	if c.TrackSessionState {
		return ""
	}
	note := `# track_session_state is off, as in PgBouncer. Remove that line for transparent mode: in transaction and statement
# pooling, each client then keeps its SET values, role, SQL PREPARE, LISTEN, advisory locks and temporary tables.
`
	if c.PoolMode == SessionMode {
		note += "# Clients that need session pooling only for those can then share server connections: remove pool_mode too.\n"
	}
	return note
}

// writeSection leaves out what TOML has by default.
func writeSection[T any](out *strings.Builder, header string, sc scope[T], values *T) {
	fmt.Fprintf(out, "\n[%s]\n", header)
	defaults := sc.defaults()
	for _, s := range sc.settings {
		value := s.get(values)
		if value == s.get(defaults) {
			continue
		}
		fmt.Fprintf(out, "%s = %s", s.name, tomlValue(s, value))
		if s.iniDef != s.def && value == s.iniDef {
			out.WriteString("  # PgBouncer's default")
		}
		out.WriteString("\n")
	}
}

func tomlValue[T any](s setting[T], text string) string {
	switch s.typeName {
	case boolean().name:
		return strconv.FormatBool(text == "1")
	case count().name, duration().name, milliseconds().name:
		return text
	case ports().name:
		if strings.Contains(text, ",") {
			return "[" + strings.ReplaceAll(text, ",", ", ") + "]"
		}
		return text
	case arguments().name:
		var items []string
		if json.Unmarshal([]byte(text), &items) == nil {
			return "[" + joinEach(items, tomlString) + "]"
		}
	}
	return tomlString(text)
}

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func tomlKey(name string) string {
	if bareKey.MatchString(name) {
		return name
	}
	return tomlString(name)
}

// tomlString keeps bytes that are not UTF-8, which TOML cannot spell: the reader then refuses that line,
// where a replacement character would be a wrong password.
func tomlString(text string) string {
	quoted := []byte{'"'}
	for _, b := range []byte(text) {
		switch {
		case b == '"' || b == '\\':
			quoted = append(quoted, '\\', b)
		case b < ' ' || b == 0x7f:
			quoted = fmt.Appendf(quoted, `\u%04x`, b)
		default:
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, '"'))
}
