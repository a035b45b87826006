package session

import (
	"encoding/hex"
	"strconv"
	"strings"
)

// literal is an expression for text, which is in the server's encoding, that means the same under any settings.
func literal(text string) string {
	if isPlain(text) {
		return "'" + text + "'"
	}
	return "pg_catalog.convert_from(pg_catalog.decode('" + hex.EncodeToString([]byte(text)) +
		"','hex'),pg_catalog.getdatabaseencoding())"
}

func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '\'' || r == '\\' })
}

func array(texts []string) string {
	literals := make([]string, len(texts))
	for i, text := range texts {
		literals[i] = literal(text)
	}
	return "ARRAY[" + strings.Join(literals, ",") + "]::pg_catalog.text[]"
}

// assignments builds one statement that changes settings in order. Names and values are never read as SQL.
type assignments struct {
	sql   strings.Builder
	local bool
}

func (a *assignments) set(name, value string) { a.add(name, literal(value)) }

func (a *assignments) reset(name string) { a.add(name, "NULL") }

func (a *assignments) add(name, value string) {
	// An array has no limit on its length, and a Boolean result needs no change of encoding.
	if a.sql.Len() == 0 {
		a.sql.WriteString("SELECT ARRAY[")
	} else {
		a.sql.WriteString(",")
	}
	a.sql.WriteString("pg_catalog.set_config(" + literal(name) + "," + value + "," + strconv.FormatBool(a.local) + ")")
}

func (a *assignments) setIdentity(values map[string]string) {
	for _, name := range [...]string{sessionAuthorization, role} {
		if value, ok := values[name]; ok {
			a.set(name, value)
		}
	}
}

func (a *assignments) String() string {
	if a.sql.Len() == 0 {
		return ""
	}
	return a.sql.String() + "] IS NULL"
}
