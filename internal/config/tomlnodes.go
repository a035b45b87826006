package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// A tomlFile is one file's name and text.
type tomlFile struct{ name, text string }

// A node is one key of a TOML file, with its value.
type node struct {
	file     *tomlFile
	path     []string // path has the keys of the tables around the node, and then its own.
	key      string
	value    any
	children []node // children are in the file's order.
}

// parse returns the keys at the top of the file.
func (f *tomlFile) parse() ([]node, error) {
	var top map[string]any
	meta, err := toml.Decode(f.text, &top)
	if err != nil {
		return nil, syntaxError(f.name, f.text, err)
	}
	order := map[string]int{}
	for i, path := range slices.Backward(meta.Keys()) {
		for depth := range path {
			order[joinPath(path[:depth+1])] = i
		}
	}
	return f.nodes(nil, top, order), nil
}

func joinPath(path []string) string { return strings.Join(path, "\x00") }

func (f *tomlFile) nodes(parent []string, table map[string]any, order map[string]int) []node {
	all := make([]node, 0, len(table))
	positions := make(map[string]int, len(table))
	for key, value := range table {
		n := node{file: f, path: append(slices.Clip(parent), key), key: key, value: value}
		if inner, ok := value.(map[string]any); ok {
			n.children = f.nodes(n.path, inner, order)
		}
		positions[key] = order[joinPath(n.path)]
		all = append(all, n)
	}
	slices.SortFunc(all, func(a, b node) int { return cmp.Or(positions[a.key]-positions[b.key], cmp.Compare(a.key, b.key)) })
	return all
}

func (n node) isTable() bool {
	_, ok := n.value.(map[string]any)
	return ok
}

func (n node) fail(err error) error { return fmt.Errorf("%s: %w", n.place(), err) }

func (n node) notASection(want string) error {
	if n.key == includeKey {
		return n.fail(errMisplacedInclude)
	}
	return n.fail(fmt.Errorf("%q must be a section: write %s, with one setting on each line below it", n.key, want))
}

func (n node) place() place {
	first := n
	for len(first.children) > 0 {
		first = first.children[0]
	}
	return place{file: n.file, path: n.path, firstKey: first.path}
}

func (f *tomlFile) lineOf(path []string) int {
	var value toml.Primitive
	meta, err := toml.Decode(f.text, &value)
	for _, key := range path {
		var table map[string]toml.Primitive
		if err == nil {
			err = meta.PrimitiveDecode(value, &table)
		}
		value = table[key]
	}
	if err == nil {
		err = meta.PrimitiveDecode(value, &lineFinder{})
	}
	found, _ := errors.AsType[toml.ParseError](err)
	return found.Position.Line
}

// A lineFinder always fails, because the decoder tells a key's line only in an error.
type lineFinder struct{}

func (*lineFinder) UnmarshalTOML(any) error { return errors.ErrUnsupported }
