package session

import (
	"slices"
	"strings"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// arguments are the values of a statement's parameters: those of a Bind, or else those of an EXECUTE.
type arguments struct {
	bound    []byte
	executed []sqlscan.Arg
}

func (a arguments) at(n int) (value string, isBinary, ok bool) {
	if n >= 1 && n <= len(a.executed) {
		return a.executed[n-1].Text, false, a.executed[n-1].Constant
	}
	raw, isBinary, ok := proto.Parameter(a.bound, n)
	return string(raw[:min(len(raw), maxSettingName+1)]), isBinary, ok
}

func (a arguments) isTrue(n int) bool {
	value, isBinary, _ := a.at(n)
	if isBinary {
		return value == "\x01"
	}
	return slices.Contains([]string{"t", "true", "on", "y", "yes", "1"}, strings.ToLower(value))
}
