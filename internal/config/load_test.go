package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const oneDatabase = "[databases.app]\nhost = 'db'\n"

func write(t *testing.T, file, text string) {
	t.Helper()
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// fileWith writes a configuration file, and beside it users.txt.
func fileWith(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "users.txt"), `"app" "one"`)
	write(t, filepath.Join(dir, "pooler.toml"), text)
	return filepath.Join(dir, "pooler.toml")
}

func mustLoad(t *testing.T, source Source) *Config {
	t.Helper()
	c, err := Load(source)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal[V any](t *testing.T, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// failsWith also checks that the error keeps the tests' password, s3cret, to itself.
func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "cret") {
		t.Errorf("got error %v, want %q and no password", err, want)
	}
}

func TestEverySpellingOfAValueMeansTheSame(t *testing.T) {
	plain := mustLoad(t, Source{File: fileWith(t, oneDatabase+`[pooler]
query_timeout = 0.5
admin_users = ["a", "b"]
log_connections = false
unix_socket_mode = 0o770
listen_port = 7000
pool_mode = "session"`)})
	other := mustLoad(t, Source{File: fileWith(t, "\ufeff"+strings.ReplaceAll(oneDatabase+`[pooler]
query_timeout = '500ms'
admin_users = 'a, b'
log_connections = 0
unix_socket_mode = '0770'
listen_port = '7000'
pool_mode = 'Session'`, "\n", "\r\n"))})
	other.ConfFile = plain.ConfFile
	equal(t, other.Settings, plain.Settings)
	s := plain.Settings
	equal(t, []any{s.QueryTimeout, s.AdminUsers, s.LogConnections, s.UnixSocketMode, s.ListenPort, s.PoolMode},
		[]any{500 * time.Millisecond, []string{"a", "b"}, false, os.FileMode(0o770), 7000, SessionMode})
}

func TestAWrongFileGetsItsNameLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"[pooler]\n\npool_mod = 'session'":                     `:3: unknown setting "pool_mod" in [pooler]; did you mean pool_mode?`,
		"[pooler]\npool_size = 5":                              ":2: pool_size belongs in [databases.NAME] or [users.NAME]",
		"[pooler]\npool_mode = 'txn'":                          `:2: pool_mode: "txn" is not one of session, transaction, statement`,
		"[pooler]\npool_mode = session":                        "needs straight quotes",
		"[pooler]\nquery_timeout = 500ms":                      "needs straight quotes",
		"[pooler]\nunix_socket_mode = 0770":                    "needs straight quotes",
		"[pooler]\nunix_socket_mode = 770":                     ":2: unix_socket_mode:",
		"[pooler]\nlisten_port = 70000\nlisten_backlog = -1":   ":2: listen_port:",
		"[pooler]\nquery_timeout = -1":                         ":2: query_timeout:",
		"[pooler]\nquery_timeout = nan":                        ":2: query_timeout:",
		"[pooler]\nquery_timeout = 1e30":                       ":2: query_timeout:",
		"[pooler]\nstats_period = 0":                           ":2: stats_period:",
		"[pooler]\nhttp_addr = '9127'":                         ":2: http_addr:",
		"[pooler]\ndefault_pool_size = [1]":                    ":2: default_pool_size: write one",
		"[pooler]\nadmin_users = ['a b']":                      ":2: admin_users: item 1",
		"[pooler]\nverbose = 1\nverbose = 2":                   ":3: Key 'pooler.verbose' has already been defined",
		"# password\r[pooler]\r":                               ":1: a line ends in a bare carriage return",
		"listen_port = 1":                                      ":1: listen_port belongs in [pooler]",
		"\n[database.app]\nhost = 'db'":                        `:2: unknown section "database"; did you mean [databases]?`,
		"[pgbouncer]":                                          ":1: in TOML, the [pgbouncer] section is called [pooler]",
		"[[databases]]\nhost = 'db'":                           `:1: "databases" must be a section`,
		"[databases]\napp = 'host=db password=s3cret'":         `:2: "app" must be a section`,
		"[databases]\napp = {port = 0}":                        ":2: port:",
		"[databases.my.app]\nhost = 'db'":                      ":1: [databases.NAME] cannot hold",
		"[databases.pgbouncer]":                                `:1: the database name "pgbouncer" is the console's`,
		"[databases.a]\npassword = 's3cret'":                   `:1: database "a" has a password but no user`,
		"[databases.a]\npassword = secret":                     ":2: invalid TOML at a password",
		"[databases.a]\npassword = 1_000":                      ":2: password: write the value as a string",
		"[databases.a]\nhost = 'postgres://u:s3cret@db'":       ":2: host: write one host name",
		"[databases.a]\nhost = 'db:5432'":                      ":2: host: write one host name",
		"[databases.a]\n[pooler]\nunix_socket_dir = ''":        `: database "a" needs a host`,
		"[pooler]\nunix_socket_dir = ''\nlisten_addr = []":     ": nowhere to listen",
		"[users.a]\npool_size = 1\n[users.b]\npool_size = ''":  ":4: pool_size:",
		"[databases.a]\nhost = ['a', 'b', 'c']\nport = [1, 2]": `:1: database "a" has 2 ports for 3 hosts`,
		"[pooler]\nserver_tls_key_file = 'k'\n[databases]":     ": set both server_tls_key_file",
		"": ": no databases",
	} {
		file := fileWith(t, text)
		_, err := Load(Source{File: file})
		failsWith(t, err, file)
		failsWith(t, err, want)
	}
}

func TestAWrongSourceIsExplained(t *testing.T) {
	const url = "postgres://u:s3cret@db"
	for want, source := range map[string]Source{
		"give a configuration file":   {},
		"open pgbouncer.ini":          {File: "pgbouncer.ini"},
		"open missing.toml":           {File: "missing.toml"},
		"goes after --url":            {File: url},
		"use one of them":             {File: "a.toml", Environ: []string{"POOLER_URL=" + url}},
		"POOLER_LISTEN_PORT: ":        {URL: url, Environ: []string{"POOLER_LISTEN_PORT=x"}},
		"auth_file: open missing.txt": {URL: url, Environ: []string{"POOLER_AUTH_FILE=missing.txt"}},
	} {
		_, err := Load(source)
		failsWith(t, err, want)
	}
}

func TestRelativePathsStartAtTheFile(t *testing.T) {
	file := fileWith(t, oneDatabase+"[pooler]\nauth_file = 'users.txt'\nunix_socket_dir = 'run'")
	c := mustLoad(t, Source{File: file})
	equal(t, c.Passwords, map[string]string{"app": "one"})
	equal(t, c.UnixSocketDir, filepath.Join(filepath.Dir(file), "run"))
}

func TestVariablesOverrideTheFileAndUnknownOnesDoNotStopIt(t *testing.T) {
	c := mustLoad(t, Source{
		File:    fileWith(t, oneDatabase+"[pooler]\nauth_file = 'users.txt'\ndefault_pool_size = 5"),
		Environ: []string{"POOLER_DEFAULT_POOL_SIZE=7", "POOLER_PORT=tcp://10.0.0.1:6432", "POOLER_POOLMODE=session", "VERBOSE=1"},
	})
	equal(t, []any{c.DefaultPoolSize, c.PoolMode, c.Verbose}, []any{7, TransactionMode, 0})
	equal(t, c.Warnings(), []string{"POOLER_POOLMODE is ignored; did you mean POOLER_POOL_MODE?"})
}

func TestReloadAppliesEverythingOrNothing(t *testing.T) {
	const base = oneDatabase + "[pooler]\nauth_file = 'users.txt'\n"
	file := fileWith(t, base+"min_pool_size = 1")
	users := filepath.Join(filepath.Dir(file), "users.txt")
	source := Source{File: file, Environ: []string{"POOLER_VERBOSE=1"}}
	running, before := mustLoad(t, source), mustLoad(t, source)

	write(t, file, base+"default_pool_size = 3\nlisten_port = 7000")
	write(t, users, "\"app\" \"two\"\nbroken")
	next, err := running.Reload()
	failsWith(t, err, "users.txt:2:")
	equal(t, next, nil)

	write(t, users, `"app" "two"`)
	next = running
	for range 2 { // a deferred setting stays deferred until a restart
		next, err = next.Reload()
		if err != nil {
			t.Fatal(err)
		}
		equal(t, []int{next.DefaultPoolSize, next.MinPoolSize, next.ListenPort, next.Verbose}, []int{3, 0, 6432, 1})
		equal(t, next.Passwords["app"], "two")
		equal(t, next.Deferred(), []string{"listen_port"})
	}
	equal(t, running, before)
}
