package sqlscan

import (
	"bytes"
	"slices"
)

// maxCalls bounds how deep calls of set_config are followed inside each other's arguments.
const maxCalls = 4

// The arguments of set_config.
const (
	nameArg = iota
	valueArg
	localArg
)

// call is a set_config whose closing parenthesis is still to come.
type call struct {
	args    [3]fold
	current fold
	arg     int  // arg is the argument being read.
	named   int  // named is the argument that the first token names, if an arrow follows it.
	column  bool // column means that the name argument is a column called name.
	null    bool // null means that the value begins with NULL, which resets the setting.
}

func (s *Scanner) openCall() {
	n := len(s.calls)
	if n == maxCalls {
		s.changeUnknown(false)
		return
	}
	s.calls = slices.Grow(s.calls, 1)[:n+1]
	c := &s.calls[n]
	c.arg, c.column, c.null = nameArg, false, false
	c.current.clear()
	for i := range c.args {
		c.args[i].clear()
	}
}

func (s *Scanner) feedCalls(t token) {
	for i := len(s.calls) - 1; i >= 0; i-- {
		if s.calls[i].add(t) {
			s.closeCall()
		}
	}
}

// add reports whether t closes the call.
func (c *call) add(t token) bool {
	f := &c.current
	switch {
	case f.ends(t):
		if c.arg < len(c.args) {
			c.args[c.arg], *f = *f, c.args[c.arg]
		}
		f.clear()
		c.arg++
		return t.sym == symClose
	case f.tokens == 1 && t.sym == symArrow:
		c.arg = c.named
		f.clear()
		return false
	case f.tokens == 0 && equalFold(t.text, "setting_name"):
		c.named = nameArg
	case f.tokens == 0 && equalFold(t.text, "is_local"):
		c.named = localArg
	case f.tokens == 0:
		c.named = valueArg
	}
	if c.arg == nameArg {
		c.column = t.sym == idName && (f.tokens == 0 || f.tokens == 2 && f.prev == symDot)
	}
	c.null = c.null || c.arg == valueArg && f.tokens == 0 && equalFold(t.text, "null")
	f.add(t)
	return false
}

// closeCall records the innermost call. A piece of dynamic SQL can end inside one: what it has not shown is unknown.
func (s *Scanner) closeCall() {
	c := &s.calls[len(s.calls)-1]
	s.calls = s.calls[:len(s.calls)-1]
	name, isLocal := &c.args[nameArg], &c.args[localArg]
	value, constant := isLocal.constant()
	local := constant && isTrue(value)

	// Inside a DO block, $1 is not a parameter of the client's statement.
	known, localParam := name.known(), isLocal.param()
	if s.dialect != plainSQL {
		_, known = name.constant()
		known = known && !s.hasPlaceholder(name.value)
		localParam = nil
	}
	if c.null && !local {
		s.found.flags |= SetsListed
	}
	switch {
	case known && len(name.value) > 0:
		s.scratch = s.opts.Encoding.appendLower(s.scratch[:0], name.value)
		s.recordSetting(s.scratch, local, localParam)
	case c.column && !local:
		s.found.flags |= Sets | AltersParsing
		s.stmt.setsColumn = true
	default:
		s.changeUnknown(local)
	}
}

func isTrue(value []byte) bool {
	value = bytes.TrimSpace(value)
	return equalFold(value, "true") || equalFold(value, "t") || equalFold(value, "on") || equalFold(value, "yes") ||
		equalFold(value, "y") || equalFold(value, "1")
}
