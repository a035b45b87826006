package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A setting is the one declaration of a key that is stored in a T.
type setting[T any] struct {
	name, def, help string
	iniDef          string
	typeName        string
	fromArray       func(items []any) (string, error)
	needsRestart    bool
	isSecret        bool
	isNullable      bool

	set  func(target *T, text string) error
	get  func(source *T) string
	copy func(target, source *T)
}

func declare[T, V any](name string, k kind[V], def string, field func(*T) *V, help string) setting[T] {
	return setting[T]{
		name: name, def: def, iniDef: def, help: help, typeName: k.name, fromArray: k.fromArray,
		set: func(target *T, text string) error {
			value, err := k.parse(text)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			*field(target) = value
			return nil
		},
		get:  func(source *T) string { return k.format(*field(source)) },
		copy: func(target, source *T) { *field(target) = *field(source) },
	}
}

// restart marks a setting that a running pooler cannot change.
func (s setting[T]) restart() setting[T] {
	s.needsRestart = true
	return s
}

// inINI gives a setting PgBouncer's default for an .ini file, where ours differs.
func (s setting[T]) inINI(def string) setting[T] {
	s.iniDef = def
	return s
}

func (s setting[T]) defaultIn(f format) string {
	if f == formatINI {
		return s.iniDef
	}
	return s.def
}

// wantsText reports whether TOML must give a single value as a string.
func (s setting[T]) wantsText() bool {
	return s.typeName == anyText().name || s.fromArray != nil && s.typeName != ports().name
}

// nullable marks a setting that SHOW CONFIG gives as NULL while it is empty.
func (s setting[T]) nullable() setting[T] {
	s.isNullable = true
	return s
}

// secret marks a setting whose value may hold a password.
func (s setting[T]) secret() setting[T] {
	s.isSecret = true
	return s
}

// shown is the value as anyone may see it.
func (s setting[T]) shown(source *T) string {
	value := s.get(source)
	if s.isSecret && value != "" {
		return "********"
	}
	if s.typeName == fileMode().name { // PgBouncer shows a mode in decimal.
		mode, _ := fileMode().parse(value) // This cannot fail, since the same kind formatted value.
		return strconv.Itoa(int(mode))
	}
	return value
}

// A scope is the settings that one kind of section accepts.
type scope[T any] struct {
	section  string
	settings []setting[T]
}

func (sc scope[T]) defaults() *T { return sc.defaultsIn(formatTOML) }

func (sc scope[T]) defaultsIn(f format) *T {
	target := new(T)
	for _, s := range sc.settings {
		if s.defaultIn(f) == "" {
			continue
		}
		if err := s.set(target, s.defaultIn(f)); err != nil {
			panic(fmt.Sprintf("config: bad default: %v", err))
		}
	}
	return target
}

func (sc scope[T]) names() []string {
	names := make([]string, len(sc.settings))
	for i, s := range sc.settings {
		names[i] = s.name
	}
	return names
}

// set gives the named setting the value that text spells. After an error, target is unchanged.
func (sc scope[T]) set(target *T, name, text string) error {
	s, err := sc.find(name)
	if err != nil {
		return err
	}
	return s.set(target, text)
}

// find returns the named setting, or an error that says what was probably meant.
func (sc scope[T]) find(name string) (setting[T], error) {
	for i := range sc.settings {
		if sc.settings[i].name == name {
			return sc.settings[i], nil
		}
	}
	return setting[T]{}, unknownSetting(name, sc.section, sc.names())
}

// sectionsOf names the sections that accept a setting, or is empty.
func sectionsOf(name string) string {
	sections := slices.Concat(globalScope().sectionOf(name), databaseScope().sectionOf(name), userScope().sectionOf(name), applicationScope().sectionOf(name))
	return strings.Join(sections, " or ")
}

func (sc scope[T]) sectionOf(name string) []string {
	if slices.Contains(sc.names(), name) {
		return []string{sc.section}
	}
	return nil
}
