package instance

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"pooler/internal/config"
	"pooler/internal/process/filewatch"
	"pooler/internal/testlab/certtest"
)

const (
	twoUsers = "\"a\" \"1\"\n\"b\" \"2\"\n"
	oneRule  = "# rules\nhostssl all all all md5 clientcert=verify-full\n"
	watched  = `[pooler]
auth_type = "hba"
auth_file = "users"
auth_hba_file = "hba"
auth_ident_file = "ident"
client_tls_sslmode = "require"
client_tls_cert_file = "crt"
client_tls_key_file = "key"
client_tls_ca_file = "ca"
[databases.plain]
[databases.own]
server_tls_sslmode = "verify-ca"
server_tls_ca_file = "own-ca"
`
)

// A rig is an instance in a directory of its own, whose files are watched on a clock that the test moves.
type rig struct {
	*Instance
	t       *testing.T
	ca      *certtest.Cert
	watcher *filewatch.Watcher
	logs    *observer.ObservedLogs
	now     time.Time
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRig(t *testing.T) *rig {
	t.Chdir(t.TempDir())
	r := &rig{t: t, ca: certtest.NewCA(t, "root"), now: time.Now()}
	own := r.ca.Localhost(t)
	for name, text := range map[string]string{
		"users": twoUsers, "hba": oneRule, "ident": "m x y\n", "crt": string(own.CertPEM), "key": string(own.KeyPEM),
		"ca": string(r.ca.CertPEM), "own-ca": string(r.ca.CertPEM), "pooler.toml": watched,
	} {
		r.write(name, text)
	}
	return r
}

func (r *rig) start(file string) *rig {
	cfg, err := config.Load(config.Source{File: file})
	must(r.t, err)
	r.Instance, err = New(cfg)
	must(r.t, err)
	r.t.Cleanup(func() { must(r.t, r.Pacer.Close()) })
	core, logs := observer.New(zap.WarnLevel)
	r.Log, r.logs = zap.New(core), logs
	r.watcher = filewatch.New(r.Log)
	return r
}

func (r *rig) write(name, text string) {
	must(r.t, os.MkdirAll(filepath.Dir(name), 0o700))
	must(r.t, os.WriteFile(name, []byte(text), 0o600))
}

// expect lets time pass, and checks whether that changes the configuration.
func (r *rig) expect(changes bool, within time.Duration) {
	r.t.Helper()
	before := r.Config()
	for end := r.now.Add(within); r.now.Before(end); r.now = r.now.Add(r.watcher.Pause()) {
		r.watcher.Begin(r.now)
		if next := r.Reread(r.watcher, r.Config()); next != nil {
			r.SetConfig(next)
		}
	}
	if changed := r.Config() != before; changed != changes {
		r.t.Fatalf("changed: %v, with the log %v", changed, r.logs.All())
	}
}

const soon, long = 3 * time.Second, 20 * time.Second

func TestAHalfWrittenFileChangesNothingAndIsLoggedOnce(t *testing.T) {
	other := certtest.NewCA(t, "other")
	for name, test := range map[string]struct {
		file   string
		damage func(old string) string
		cause  string
	}{
		"an empty auth file":       {"users", func(string) string { return "" }, "has no users"},
		"only its comment":         {"users", func(string) string { return "; made by a script\n" }, "has no users"},
		"cut in a password":        {"users", func(old string) string { return old[:len(old)-2] }, "no closing quote"},
		"no rules yet":             {"hba", func(string) string { return "# rules\n" }, "has no rules"},
		"a rule with no options":   {"hba", func(old string) string { return strings.TrimSuffix(old, " clientcert=verify-full\n") }, "may be cut short"},
		"an empty ident file":      {"ident", func(string) string { return "" }, "is empty"},
		"the key of another":       {"crt", func(string) string { return string(other.CertPEM) }, "does not match"},
		"half an intermediate":     {"crt", func(old string) string { return old + old[:100] }, "cut short"},
		"half a key":               {"key", func(old string) string { return old[:100] }, "PEM"},
		"the start of a second CA": {"ca", func(old string) string { return old + old[:8] }, "cut short"},
		"a database's CA":          {"own-ca", func(old string) string { return old[:100] }, "no certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).start("pooler.toml")
			old, err := config.ReadText(test.file)
			must(t, err)
			r.write(test.file, test.damage(old))
			r.expect(false, long)
			if logged := r.logs.All(); len(logged) != 1 || !strings.Contains(logged[0].ContextMap()["error"].(string), test.cause) {
				t.Errorf("the log has %v", logged)
			}
			r.write(test.file, old+"\n")
			r.expect(true, soon)
		})
	}
}

func TestAFileIsReadOnlyOnceItsWriterSeemsDone(t *testing.T) {
	r := newRig(t).start("pooler.toml")
	r.expect(false, long)
	for i := range 20 {
		r.write("users", twoUsers+strings.Repeat("\n", i+1))
		r.expect(false, time.Second)
	}
	r.expect(true, soon)

	r.write("users", `"a" "1"`)
	r.expect(false, soon)
	r.expect(true, soon)
	if len(r.Config().Passwords) != 1 || !r.Config().Auth.Stored("b").Empty() {
		t.Error("the user who was removed is still known")
	}

	if runtime.GOOS == "linux" {
		open, err := os.Create("users")
		must(t, err)
		_, err = open.WriteString(twoUsers)
		must(t, err)
		r.expect(false, long)
		must(t, open.Close())
		r.expect(true, soon)
	}

	must(t, os.Remove("users"))
	r.expect(false, long)
	must(t, syscall.Mkfifo("users", 0o600))
	r.expect(false, long)
}

func TestOneFaultyFileHoldsUpNoOtherAndSettingsStay(t *testing.T) {
	r := newRig(t).start("pooler.toml")
	cfg, err := r.Config().With("default_pool_size", "7")
	must(t, err)
	before, err := r.Load(cfg)
	must(t, err)
	r.SetConfig(before)
	r.write("pooler.toml", "[pooler]\n[databases]\n")
	r.write("hba", "host all")
	r.write("key", "")
	r.write("users", twoUsers+`"c" "3"`)
	r.write("own-ca", string(r.ca.CertPEM)+string(certtest.NewCA(t, "next").CertPEM))
	r.expect(true, long)
	now, own, plain := r.Config(), cfg.Databases["own"], cfg.Databases["plain"]
	if now.Auth.Stored("c").Empty() || now.TLSDialer(own) == before.TLSDialer(own) {
		t.Error("a good file was not read")
	}
	if now.DefaultPoolSize != 7 || len(now.Databases) != 2 || now.TLSListener != before.TLSListener || now.TLSDialer(plain) != before.TLSDialer(plain) {
		t.Error("something else has changed")
	}
}

func TestWhatTheRulesIncludeIsWatchedToo(t *testing.T) {
	r := newRig(t)
	r.write("hba", "include_dir hba.d\ninclude_if_exists later\nhost all @names all md5\n")
	r.write("hba.d/a.conf", oneRule)
	r.write("names", "a\n")
	r.start("pooler.toml")
	for _, file := range [][2]string{{"names", "a, b\n"}, {"later", oneRule}, {"hba.d/b.conf", oneRule}, {"hba.d/b.conf", oneRule + oneRule}} {
		r.write(file[0], file[1])
		r.expect(true, soon)
		r.expect(false, long)
	}
}

func TestAnINIWatchesOnlyTheAuthFileUntilAskedAndFindsFilesThatComeLate(t *testing.T) {
	const ini = "[pgbouncer]\nauth_type = hba\nauth_file = late-users\nauth_hba_file = late-hba\n"
	for setting, want := range map[string][2]bool{"": {true, false}, "watch_files = all": {true, true}, "watch_files = none": {}} {
		r := newRig(t)
		r.write("a.ini", ini+setting)
		r.start("a.ini").expect(false, long)
		r.write("late-users", twoUsers)
		r.expect(want[0], soon)
		r.write("late-hba", oneRule)
		r.expect(want[1], soon)
		if stale := slices.ContainsFunc(r.Config().Warnings(), func(w string) bool { return strings.Contains(w, "cannot read") }); stale == want[1] {
			t.Errorf("%q: the warnings are %q", setting, r.Config().Warnings())
		}
	}
}

func TestAnExpiringCertificateIsLoggedAtEachStageAndDaily(t *testing.T) {
	const day = 24 * time.Hour
	r := newRig(t)
	r.write("own-ca", string(certtest.NewCA(t, "brief", certtest.ExpiresIn(20*day)).CertPEM))
	r.start("pooler.toml")
	var expiries ExpiryLog
	for _, step := range []struct {
		after time.Duration
		want  string
	}{{0, ""}, {7 * day, "expires soon"}, {7*day + time.Hour, ""}, {20*day - time.Hour, "expires soon"}, {20*day + time.Hour, "expired on"}} {
		expiries.Check(r.Log, r.Config(), r.now.Add(step.after))
		var got strings.Builder
		for _, line := range r.logs.TakeAll() {
			got.WriteString(line.Message)
		}
		if !strings.Contains(got.String(), step.want) || step.want == "" && got.Len() > 0 {
			t.Errorf("after %v: got %q, want %q", step.after, &got, step.want)
		}
	}
}
