package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const includeAll = "include = ['conf.d/*.toml']\n"

// tree writes files under a directory whose name has wildcards, and returns its pooler.toml. "-> x" makes a link.
func tree(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), `a[1]*?\`)
	for name, text := range files {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if target, isLink := strings.CutPrefix(text, "-> "); err == nil && isLink {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(text), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "pooler.toml")
}

func entry(name string) string { return "[databases." + name + "]\nhost = 'db'\n" }

func databaseNames(c *Config) string { return strings.Join(slices.Sorted(maps.Keys(c.Databases)), " ") }

func TestAnIncludeReadsEachFileThatIsMeantOnce(t *testing.T) {
	a, b := entry("a"), entry("b")
	for name, files := range map[string]map[string]string{
		"a pattern":    {"pooler.toml": includeAll, "conf.d/a.toml": a, "conf.d/b.toml": b, "conf.d/notes.txt": "?", "conf.d/empty.toml": ""},
		"one string":   {"pooler.toml": "include = 'b.toml'\n" + a, "b.toml": b},
		"from Windows": {"pooler.toml": "\ufeffinclude = ['b.toml']\r\n" + a, "b.toml": "\ufeff[databases.b]\r\nhost = 'db'\r\n"},
		"nested":       {"pooler.toml": includeAll, "conf.d/a.toml": "include = ['../more/*']\n" + a, "more/b": b},
		"directories":  {"pooler.toml": "include = ['t/*/db.toml']", "t/a/db.toml": a, "t/b/db.toml": b, "t/c/other": "?", "t/file": "?"},
		"twice":        {"pooler.toml": "include = ['b.toml', './b.toml', '?.toml']\n" + a, "b.toml": b, "c.toml": "-> b.toml"},
		"itself":       {"pooler.toml": "include = ['*.toml']\n" + a, "b.toml": "include = ['*.toml']\n" + b},
		"brackets":     {"pooler.toml": "include = ['t [eu]/*.toml', '[b].toml']", "t [eu]/a.toml": a, "b.toml": b},
		"leftovers": {
			"pooler.toml": "include = ['d/*']", "d/a.toml": a, "d/b.toml": b, "d/sub/x": "?",
			"d/a.toml~": a, "d/#a.toml#": a, "d/.#a.toml": "-> nobody@host", "d/.a.toml.swp": "?", "d/a.toml.bak": a, "d/a.toml.dpkg-old": a,
		},
		"hidden on purpose": {"pooler.toml": "include = ['d/.*.toml', 'd/*.bak']", "d/.a.toml": a, "d/b.bak": b},
		"Kubernetes": {
			"pooler.toml": "include = ['conf.d/*', 'conf.d/*/*.toml']", "conf.d/..2026_1/a.toml": a, "conf.d/..2026_2/a.toml": a,
			"conf.d/..2026_2/b.toml": b, "conf.d/..data": "-> ..2026_2", "conf.d/a.toml": "-> ..data/a.toml", "conf.d/b.toml": "-> ..data/b.toml",
		},
	} {
		t.Run(name, func(t *testing.T) { equal(t, databaseNames(mustLoad(t, Source{File: tree(t, files)})), "a b") })
	}
}

func TestAFaultInAnIncludedFileNamesThatFileAndLine(t *testing.T) {
	for _, test := range []struct{ main, a, b, want string }{
		{includeAll, "[databases.a]\n\nprot = 1", "", `conf.d/a.toml:3: unknown setting "prot" in [databases.NAME]; did you mean port?`},
		{includeAll, "", "\r\n[databases.a\r\n", "conf.d/b.toml:2: "},
		{includeAll, entry("x"), "\n" + entry("x"), `conf.d/b.toml:2: database "x" is already defined at conf.d/a.toml:1`},
		{includeAll + entry("x"), "\n\ndatabases.x.port = 1", "", `pooler.toml:2: database "x" is already defined at conf.d/a.toml:3`},
		{includeAll, "[users.u]", "[users]\nu = {}", `conf.d/b.toml:2: user "u" is already defined at conf.d/a.toml:1`},
		{includeAll, "[applications.w]", "[applications.w]", `conf.d/b.toml:1: application "w" is already defined at conf.d/a.toml:1`},
		{includeAll, "[peers.1]\nhost = 'a'", "[peers.01]\nhost = 'b'", `conf.d/b.toml:1: peer "1" is already defined at conf.d/a.toml:1`},
		{includeAll + "[pooler]\nverbose = 1", "[pooler]\nverbose = 1", "", `pooler.toml:3: setting "verbose" is already defined at conf.d/a.toml:2`},
		{includeAll, "\n[databases.a]\nread_routing = 'auto'", "", `conf.d/a.toml:2: database "a" has read_routing`},
		{includeAll, "[databases.a]\nserver_tls_sslmode = 'verify-ca'", "", `conf.d/a.toml:1: database "a": server_tls_sslmode verify-ca needs`},
		{includeAll, "[databases.a]\nserver_tls_cert_file = 'c'", "", `conf.d/a.toml:1: database "a": set both`},
		{includeAll, "include = ['b.toml']", "\ninclude = ['a.toml']", `conf.d/b.toml:2: include "a.toml": conf.d/a.toml includes itself`},
		{"\ninclude = ['gone.toml']", "", "", `pooler.toml:2: include "gone.toml": stat gone.toml: no such file`},
		{"include = ['conf.d']", "", "", `pooler.toml:1: include "conf.d": conf.d is a directory: add /*.toml`},
		{"include = ['conf.d/**/*.toml']", "", "", `pooler.toml:1: include "conf.d/**/*.toml": ** is not supported`},
		{"include = ['conf.d/[a.toml']", "", "", `pooler.toml:1: include "conf.d/[a.toml": syntax error in pattern`},
		{"include = ['pi*']", "", "", `pooler.toml:1: include "pi*": pipe is not a regular file`},
		{"include = [1]", "", "", "pooler.toml:1: write include = ["},
		{"[include]\nfiles = 'a'", "", "", "pooler.toml:1: write include = ["},
		{"includes = ['a']", "", "", `pooler.toml:1: unknown setting "includes" above the first section; did you mean include?`},
		{"%include a.toml", "", "", `pooler.toml:1: in TOML, write include = [`},
		{"[pooler]\n" + includeAll, "", "", "pooler.toml:2: include belongs at the top"},
		{"[databases]\n" + includeAll, "", "", "pooler.toml:2: include belongs at the top"},
		{entry("a") + includeAll, "", "", "pooler.toml:3: include belongs at the top"},
	} {
		t.Chdir(filepath.Dir(tree(t, map[string]string{"pooler.toml": test.main, "conf.d/a.toml": test.a, "conf.d/b.toml": test.b})))
		equal(t, syscall.Mkfifo("pipe", 0o600), nil)
		if _, err := Load(Source{File: "pooler.toml"}); err == nil || !strings.HasPrefix(err.Error(), test.want) {
			t.Errorf("got  %v\nwant %s", err, test.want)
		}
	}
}

func TestRelativePathsStartAtTheFileThatHasThem(t *testing.T) {
	file := tree(t, map[string]string{
		"pooler.toml": includeAll + "[pooler]\nlogfile = 'log'\n[users.main]\npassword_file = 'pw'",
		"conf.d/a.toml": "[pooler]\npidfile = 'pid'\n[users.u]\npassword_file = 'pw'\n" +
			"[databases.a]\nserver_tls_sslmode = 'verify-ca'\nserver_tls_ca_file = '../ca'\nserver_tls_cert_file = 'c'\nserver_tls_key_file = '/k'",
	})
	c, dir := mustLoad(t, Source{File: file}), filepath.Dir(file)
	tls := c.ServerTLSOf(c.Databases["a"])
	equal(t, []string{c.LogFile, c.PidFile, c.Users["main"].Secret.File, c.Users["u"].Secret.File, tls.CAFile, tls.CertFile, tls.KeyFile},
		[]string{dir + "/log", dir + "/conf.d/pid", dir + "/pw", dir + "/conf.d/pw", dir + "/ca", dir + "/conf.d/c", "/k"})
}

func TestAPatternMayMatchNothingButItsDirectoryMayNotVanish(t *testing.T) {
	file := tree(t, map[string]string{"pooler.toml": includeAll})
	dir := filepath.Join(filepath.Dir(file), "conf.d")
	c := mustLoad(t, Source{File: file})
	equal(t, c.Warnings()[0], file+`:1: include "conf.d/*.toml" matches no file, because there is no directory `+dir)

	equal(t, os.Mkdir(dir, 0o700), nil)
	write(t, dir+"/a.toml", entry("a"))
	c, err := c.Reload()
	equal(t, err, nil)
	equal(t, databaseNames(c), "a")

	equal(t, os.RemoveAll(dir), nil)
	_, err = c.Reload()
	failsWith(t, err, "leave the directory empty")

	equal(t, os.Mkdir(dir, 0o700), nil)
	c, err = c.Reload()
	equal(t, err, nil)
	equal(t, databaseNames(c), "")
}

func TestADirectoryThatCannotBeListedIsNotTakenForEmpty(t *testing.T) {
	_, err := Load(Source{File: tree(t, map[string]string{"pooler.toml": includeAll, "conf.d": "-> conf.d"})})
	failsWith(t, err, "too many levels of symbolic links")
}

func FuzzAWildcardMatchesOnlyFilesThatExistAndNoHiddenOnes(f *testing.F) {
	for _, seed := range []string{"*.toml", "d/*", "*/[a-b].tom?", `d/\*`, "[", "t [eu]/*", ".*"} {
		f.Add(seed)
	}
	base := filepath.Dir(tree(f, map[string]string{"a.toml": "", "d/b.toml": "", "d/.hidden": "", "t [eu]/c": ""}))
	f.Fuzz(func(t *testing.T, pattern string) {
		if !filepath.IsLocal(pattern) {
			return // The input never leads out of the directory.
		}
		found, err := expand(base, pattern)
		if err != nil || !found.byWildcard {
			return
		}
		for _, path := range found.paths {
			if !exists(path) || !strings.HasPrefix(path, base) || strings.HasSuffix(path, ".hidden") && !strings.Contains(pattern, "/.") {
				t.Fatalf("%q matches %q", pattern, path)
			}
		}
	})
}

func BenchmarkLoad5000Tenants(b *testing.B) {
	files, all := map[string]string{"pooler.toml": includeAll}, new(strings.Builder)
	for i := range 5000 {
		text := fmt.Sprintf("[databases.t%d]\nhost = 'db'\npool_size = 5\nquery_timeout = 30\n[users.t%[1]d]\npool_size = 3\n", i)
		files[fmt.Sprintf("conf.d/%d.toml", i)] = text
		all.WriteString(text)
	}
	for name, file := range map[string]string{"a file each": tree(b, files), "one file": tree(b, map[string]string{"pooler.toml": all.String()})} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := Load(Source{File: file}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
