package hba

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// matchResult says whether a line applies. The values are ordered so that min is "and" and max is "or".
type matchResult int

const (
	no    matchResult = iota
	maybe             // maybe means that only PostgreSQL could tell.
	yes
)

func matchIf(b bool) matchResult {
	if b {
		return yes
	}
	return no
}

// names is a database or user field.
type names struct {
	exact       map[string]bool
	patterns    []*regexp.Regexp
	all         bool
	sameUser    bool
	replication bool
	membership  string // membership is a word that depends on role membership, if there is one.
}

func (n *names) addDatabase(word token) error {
	switch {
	case word.is("sameuser"):
		n.sameUser = true
	case word.is("samerole"), word.is("samegroup"):
		n.sameUser, n.membership = true, word.text // a role is a member of itself
	case word.is("replication"):
		n.replication = true
	default:
		return n.add(word)
	}
	return nil
}

func (n *names) addUser(word token) error {
	if word.hasSigil("+") {
		n.membership = word.text
		n.addExact(word.text[1:])
		return nil
	}
	return n.add(word)
}

func (n *names) add(word token) error {
	switch {
	case word.is("all"):
		n.all = true
	case strings.HasPrefix(word.text, "/"): // It is a pattern even in quotes, because one with a comma needs them.
		pattern, err := compile(word.text[1:])
		if err != nil {
			return err
		}
		n.patterns = append(n.patterns, pattern)
	default:
		n.addExact(word.text)
	}
	return nil
}

func (n *names) addExact(name string) {
	if n.exact == nil {
		n.exact = map[string]bool{}
	}
	n.exact[name] = true
}

func (n *names) match(name, user string) matchResult {
	if n.all || n.exact[name] || n.sameUser && name == user {
		return yes
	}
	if slices.ContainsFunc(n.patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) }) {
		return yes
	}
	if n.membership != "" {
		return maybe
	}
	return no
}

// compile follows PostgreSQL's dialect, where a dot matches a newline and, unless a quantifier is lazy, the
// longest match wins. It refuses the escapes that mean something else to Go.
func compile(pattern string) (*regexp.Regexp, error) {
	lazy := false
	for i := 0; i+1 < len(pattern); i++ {
		switch this, next := pattern[i], pattern[i+1]; {
		case this == '\\' && (next == 'b' || next == 'B'):
			return nil, fmt.Errorf(`regular expression %q: \%c is not supported`, pattern, next)
		case this == '\\':
			i++
		case next == '?' && strings.IndexByte("*+?}", this) >= 0:
			lazy = true
		}
	}
	compiled, err := regexp.Compile("(?s)" + pattern)
	if err != nil {
		return nil, fmt.Errorf("regular expression %q: %w", pattern, err)
	}
	if !lazy {
		compiled.Longest()
	}
	return compiled, nil
}
