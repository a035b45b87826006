package settings

import (
	"encoding/hex"
	"strconv"
	"strings"
)

// Literal returns an expression for text, which is in the server's encoding, that means the same under any settings.
func Literal(text string) string {
	if IsPlain(text) {
		return "'" + text + "'"
	}
	return "pg_catalog.convert_from(pg_catalog.decode('" + hex.EncodeToString([]byte(text)) +
		"','hex'),pg_catalog.getdatabaseencoding())"
}

// IsPlain reports whether text can stand between single quotes as it is, under any settings.
func IsPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '\'' || r == '\\' })
}

// Assignments builds one statement that changes settings in order. Names and values are never read as SQL.
type Assignments struct {
	// Local makes the changes last only for the transaction.
	Local bool
	calls []string
}

// Set gives a setting a value.
func (a *Assignments) Set(name, value string) { a.add(name, Literal(value)) }

// Reset gives a setting its default.
func (a *Assignments) Reset(name string) { a.add(name, "NULL") }

func (a *Assignments) add(name, value string) {
	a.calls = append(a.calls, "pg_catalog.set_config("+Literal(name)+","+value+","+strconv.FormatBool(a.Local)+")")
}

// SQL returns the statement, or "" if there is nothing to change.
func (a *Assignments) SQL() string {
	if len(a.calls) == 0 {
		return ""
	}
	// An array has no limit on its length, and a Boolean result needs no change of encoding.
	return "SELECT ARRAY[" + strings.Join(a.calls, ",") + "] IS NULL"
}
