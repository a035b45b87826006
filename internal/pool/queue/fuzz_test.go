package queue

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzAPatternMatchesAsItsRegularExpressionDoes(f *testing.F) {
	f.Add("ab*b*ba", "abba")
	f.Add("*.?**", "a.?")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		expression, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`) + `$`)
		if err != nil || !utf8.ValidString(name) {
			return
		}
		if got := matches(pattern, name); got != expression.MatchString(name) {
			t.Fatalf("%q on %q: got %v", pattern, name, got)
		}
	})
}

func FuzzAnApplicationsProcessesShareOneName(f *testing.F) {
	f.Add("checkout", uint32(4711))
	f.Add("Mail worker (eu)", uint32(7))
	f.Fuzz(func(t *testing.T, name string, id uint32) {
		for _, suffix := range []string{"%s-%d", "%s (pid %d)", "%s@host%d", "%s - 10.0.0.5:%d"} {
			one, other := CommonName(fmt.Sprintf(suffix, name, 1)), CommonName(fmt.Sprintf(suffix, name, id))
			if one != other && name != "" && name[0] != '@' {
				t.Fatalf("%q with %q is both %q and %q", name, suffix, one, other)
			}
		}
	})
}
