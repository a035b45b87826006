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

// Assignments is changes of settings, in order. Names and values are never read as SQL.
type Assignments struct {
	// Local makes the changes last only for the transaction.
	Local   bool
	changes []assignment
}

type assignment struct {
	name, value string
	reset       bool
}

// Set gives a setting a value.
func (a *Assignments) Set(name, value string) {
	a.changes = append(a.changes, assignment{name: name, value: value})
}

// Reset gives a setting its default.
func (a *Assignments) Reset(name string) {
	a.changes = append(a.changes, assignment{name: name, reset: true})
}

// Statements returns the SQL, which is empty if there is nothing to change. With setConfig it is one statement, whose
// values the server keeps as they are spelled. Otherwise it is a SET for each change.
func (a *Assignments) Statements(setConfig bool) []string {
	texts := make([]string, len(a.changes))
	for i, change := range a.changes {
		switch {
		case setConfig && change.reset:
			texts[i] = a.call(change.name, "NULL")
		case setConfig:
			texts[i] = a.call(change.name, Literal(change.value))
		case change.reset:
			texts[i] = command(change.name, "DEFAULT", a.Local)
		default:
			texts[i], _ = Command(change.name, change.value, a.Local)
		}
	}
	if !setConfig || len(texts) == 0 {
		return texts
	}
	// An array has no limit on its length, and a Boolean result needs no change of encoding.
	return []string{"SELECT ARRAY[" + strings.Join(texts, ",") + "] IS NULL"}
}

func (a *Assignments) call(name, value string) string {
	return "pg_catalog.set_config(" + Literal(name) + "," + value + "," + strconv.FormatBool(a.Local) + ")"
}
