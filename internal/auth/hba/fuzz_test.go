package hba

import (
	"net/netip"
	"regexp"
	"strings"
	"testing"
)

// loadFuzzed returns nil for a refused file, whose error must give a line.
func loadFuzzed(t *testing.T, f files) *Rules {
	for _, text := range f {
		// An include may name any path, and the fuzzer has to stay in its own directory.
		text = strings.NewReplacer(`"`, "", `\`, "", "\r", "", "\n", "", "\x00", "").Replace(text)
		if (strings.Contains(text, "@") || strings.Contains(text, "include")) &&
			(strings.Contains(text, "/") || strings.Contains(text, "..")) {
			return nil
		}
	}
	rules, err := f.load(t)
	if err != nil && !regexp.MustCompile(`(hba|ident):\d+: `).MatchString(err.Error()) {
		t.Fatalf("no file and line in: %v", err)
	}
	return rules
}

func FuzzNoLaterLineUndoesAReject(f *testing.F) {
	f.Add("host all all 10.0.0.0/8 md5\nlocal sameuser +g,\"a b\" peer map=m # c", "ann")
	f.Add("hostssl /^a all ::1 ffff:: \\\n cert clientname=DN", "")
	f.Add("host @names all example.org ldap ldapprefix=\"a,\"\ninclude_if_exists x", "eve")
	f.Fuzz(func(t *testing.T, text, user string) {
		rules := loadFuzzed(t, files{"hba": "host shop +banned all reject\n" + text, "names": "a, b"})
		if rules == nil {
			return
		}
		peer := Peer{Database: "shop", User: user, Addr: netip.MustParseAddr("10.0.0.1")}
		if rule := rules.Match(peer); rule == nil || rule.Method != Reject {
			t.Fatalf("got %+v, want a reject", rule)
		}
		peer.Database = user
		if rule := rules.Match(peer); rule != nil && (rule.Method == "" || rule.Line < 1) {
			t.Fatalf("got the incomplete rule %+v", rule)
		}
	})
}

func FuzzAnIdentLineAffectsOnlyItsOwnMap(f *testing.F) {
	f.Add(`m /^(.*)x$ \1`, "annx", "ann")
	f.Add("m \"a b\" all\r\nm a +g", "a b", "c")
	f.Fuzz(func(t *testing.T, text, systemUser, databaseUser string) {
		rules := loadFuzzed(t, files{
			"hba":   "local all all peer map=m\nlocal all all peer map=a-map-of-its-own",
			"ident": "a-map-of-its-own ann app\n" + text,
		})
		if rules == nil {
			return
		}
		fuzzed, own := rules.All()[0], rules.All()[1]
		if fuzzed.Admits(systemUser, databaseUser) && systemUser == "" {
			t.Fatal("a client without a name is admitted")
		}
		if want := systemUser == "ann" && databaseUser == "app"; len(own.identities) == 1 && own.Admits(systemUser, databaseUser) != want {
			t.Fatalf("%q as %q: want %v", systemUser, databaseUser, want)
		}
	})
}

func FuzzAQuotedValueComesBackUnchanged(f *testing.F) {
	f.Add(`a "b", #c`)
	f.Add("\"\xff")
	f.Fuzz(func(t *testing.T, value string) {
		options, err := ParseOptions(`ldapprefix="` + strings.ReplaceAll(value, `"`, `""`) + `"`)
		if err != nil || len(options) != 1 || options["ldapprefix"] != value {
			t.Fatalf("got %q, %v", options, err)
		}
	})
}
