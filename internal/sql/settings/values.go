// Package settings holds sets of PostgreSQL run-time parameters.
//
// A set is immutable and interned: equal sets are one pointer, so comparing a client's with a backend's costs
// nothing, and ten thousand clients with the same settings store them once.
package settings

import (
	"hash/maphash"
	"iter"
	"maps"
	"slices"
	"strings"
	"unique"
)

// Values maps names to values. The zero value is empty, and == compares contents.
type Values struct {
	encoded unique.Handle[string] // encoded is "name NUL value NUL" for each setting, sorted by name.
}

// Of makes a set from a map. Neither names nor values may contain NUL, which PostgreSQL's cannot.
func Of(values map[string]string) Values {
	if len(values) == 0 {
		return Values{}
	}
	var encoded strings.Builder
	for _, name := range slices.Sorted(maps.Keys(values)) {
		encoded.WriteString(name + "\x00" + values[name] + "\x00")
	}
	return Values{unique.Make(encoded.String())}
}

// Empty reports whether there are no values.
func (v Values) Empty() bool { return v == Values{} }

// All yields the names and values in the order of the names.
func (v Values) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if v.Empty() {
			return
		}
		for rest := v.encoded.Value(); rest != ""; {
			var name, value string
			name, rest, _ = strings.Cut(rest, "\x00")
			value, rest, _ = strings.Cut(rest, "\x00")
			if !yield(name, value) {
				return
			}
		}
	}
}

// Lookup returns the value of name.
func (v Values) Lookup(name string) (string, bool) {
	for candidate, value := range v.All() {
		if candidate == name {
			return value, true
		}
	}
	return "", false
}

// Get returns the value of name, or "".
func (v Values) Get(name string) string {
	value, _ := v.Lookup(name)
	return value
}

// Map returns a copy that the caller may change.
func (v Values) Map() map[string]string { return maps.Collect(v.All()) }

// With returns the set in which name has the value.
func (v Values) With(name, value string) Values {
	before, after := v.around(name)
	return Values{unique.Make(before + name + "\x00" + value + "\x00" + after)}
}

// Without returns the set that lacks name.
func (v Values) Without(name string) Values {
	before, after := v.around(name)
	if before == "" && after == "" {
		return Values{}
	}
	return Values{unique.Make(before + after)}
}

// around returns the encoded settings that sort before name, and those that sort after it.
func (v Values) around(name string) (before, after string) {
	text := v.text()
	for after = text; after != ""; {
		candidate, _, rest := cutSetting(after)
		before = text[:len(text)-len(after)]
		switch {
		case candidate == name:
			return before, rest
		case candidate > name:
			return before, after
		}
		after = rest
	}
	return text, ""
}

// Over returns base with v's values added or put in place of its own.
func (v Values) Over(base Values) Values {
	if base.Empty() {
		return v
	}
	values := base.Map()
	maps.Insert(values, v.All())
	return Of(values)
}

// Changes yields the settings of v that are missing or different in earlier.
func (v Values) Changes(earlier Values) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		before := earlier.Map()
		for name, value := range v.All() {
			if old, ok := before[name]; (!ok || old != value) && !yield(name, value) {
				return
			}
		}
	}
}

// Hash is equal for equal sets, while either is in use.
func (v Values) Hash(seed maphash.Seed) uint64 {
	if v.Empty() {
		return 0
	}
	return maphash.Comparable(seed, v)
}

// Canonical spells the values that drivers send at login as the server reports them, because some drivers refuse
// any other spelling. current is the value that it replaces.
func Canonical(name, value, current string) string {
	switch upper := strings.ToUpper(strings.Trim(value, "'")); {
	case name == "client_encoding" && (upper == "UTF-8" || upper == "UNICODE"):
		return "UTF8"
	case name == "client_encoding":
		return upper
	case name == "DateStyle" && upper == "ISO":
		_, order, _ := strings.Cut(current, ",")
		return "ISO," + order
	}
	return value
}

// Presence says how a setting differs from one set to the next.
type Presence uint8

// The ways to differ.
const (
	Same Presence = iota
	Changed
	Added
	Dropped
)

// Compare calls visit for each name in either set, in order, with its value in next. It allocates nothing.
func (v Values) Compare(next Values, visit func(name, value string, presence Presence)) {
	old, now := v.text(), next.text()
	for old != "" || now != "" {
		oldName, oldValue, oldRest := cutSetting(old)
		name, value, rest := cutSetting(now)
		switch {
		case now == "" || old != "" && oldName < name:
			visit(oldName, "", Dropped)
			old = oldRest
		case old == "" || name < oldName:
			visit(name, value, Added)
			now = rest
		case value == oldValue:
			visit(name, value, Same)
			old, now = oldRest, rest
		default:
			visit(name, value, Changed)
			old, now = oldRest, rest
		}
	}
}

func (v Values) text() string {
	if v.Empty() {
		return ""
	}
	return v.encoded.Value()
}

func cutSetting(text string) (name, value, rest string) {
	name, rest, _ = strings.Cut(text, "\x00")
	value, rest, _ = strings.Cut(rest, "\x00")
	return name, value, rest
}
