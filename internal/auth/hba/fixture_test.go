package hba

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type files map[string]string

// load writes the files, and loads those named hba and ident.
func (f files) load(t testing.TB) (*Rules, error) {
	t.Helper()
	dir, ident := t.TempDir(), ""
	for name, text := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if name == "ident" {
			ident = path
		}
	}
	return Load(filepath.Join(dir, "hba"), ident)
}

func (f files) mustLoad(t testing.TB) *Rules {
	t.Helper()
	rules, err := f.load(t)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func (f files) wantRefusal(t *testing.T, parts ...string) {
	t.Helper()
	_, err := f.load(t)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want a refusal with %q and no password", err, part)
		}
	}
}

// logins gives the method expected for "database|user[|address[|flags]]", or "" if no rule applies.
type logins map[string]Method

func (l logins) check(t *testing.T, rules *Rules) {
	t.Helper()
	for login, want := range l {
		part := strings.Split(login+"||", "|")
		peer := Peer{Database: part[0], User: part[1], TLS: part[3] == "tls", PhysicalReplication: part[3] == "physical"}
		if part[2] != "" {
			peer.Addr = netip.MustParseAddr(part[2])
		}
		var got Method
		if rule := rules.Match(peer); rule != nil {
			got = rule.Method
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", login, got, want)
		}
	}
}

func wantWarning(t *testing.T, rules *Rules, part string) {
	t.Helper()
	if got := rules.Warnings(); len(got) != 1 || !strings.Contains(got[0], part) {
		t.Errorf("got warnings %q, want one with %q", got, part)
	}
}
