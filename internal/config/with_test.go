package config

import "testing"

func mustSet(t *testing.T, c *Config, name, value string) *Config {
	t.Helper()
	next, err := c.With(name, value)
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func mustReload(t *testing.T, c *Config) *Config {
	t.Helper()
	next, err := c.Reload()
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func TestASetValueLastsUntilTheNextReload(t *testing.T) {
	source := iniWith(t, fullINI)
	running := mustLoad(t, source)
	write(t, "other.txt", `"other" "two"`)
	next := mustSet(t, mustSet(t, running, "Default_Pool_Size", "3"), "auth_file", "other.txt")
	equal(t, []int{next.DefaultPoolSize, next.Peers[2].PoolSize}, []int{3, 3})
	equal(t, next.Passwords, map[string]string{"other": "two"})
	equal(t, running, mustLoad(t, source))
	equal(t, mustReload(t, next), running)
}

func TestASetThatCannotWorkIsRefused(t *testing.T) {
	c := mustLoad(t, iniWith(t, fullINI))
	for change, want := range map[pair]string{
		{"listen_port", "1"}:              "cannot change while the pooler runs",
		{"pool_mod", "session"}:           "did you mean pool_mode?",
		{"pool_mode", "txn"}:              "is not one of",
		{"auth_file", "gone.txt"}:         "open gone.txt",
		{"client_tls_sslmode", "require"}: "needs client_tls_key_file",
	} {
		_, err := c.With(change.key, change.value)
		failsWith(t, err, want)
	}
}

func TestAKeyAndItsCertificateCanBeSetInTurn(t *testing.T) {
	c := mustSet(t, mustLoad(t, iniWith(t, fullINI)), "server_tls_key_file", "k")
	c = mustSet(t, c, "server_tls_cert_file", "c")
	equal(t, []string{c.ServerTLS.KeyFile, c.ServerTLS.CertFile}, []string{"k", "c"})
}

func TestConffileNamesWhatTheNextReloadReads(t *testing.T) {
	c := mustLoad(t, iniWith(t, "[pgbouncer]"))
	write(t, "next.ini", "[pgbouncer]\nmin_pool_size = 4")
	c = mustReload(t, mustSet(t, c, "conffile", "next.ini"))
	equal(t, []any{c.source.File, c.MinPoolSize}, []any{"next.ini", 4})
}

func TestFlagsWinOverVariablesEvenAfterAReload(t *testing.T) {
	source := iniWith(t, "[pgbouncer]\nverbose = 1")
	source.Environ, source.Overrides = []string{"POOLER_VERBOSE=2"}, map[string]string{"verbose": "3"}
	equal(t, mustReload(t, mustLoad(t, source)).Verbose, 3)
}

func TestInheritedSocketsAreSomewhereToListen(t *testing.T) {
	source := iniWith(t, "[pgbouncer]\nunix_socket_dir =")
	_, err := Load(source)
	failsWith(t, err, "nowhere to listen")
	source.Environ = []string{"LISTEN_FDS=1"}
	mustLoad(t, source)
}
