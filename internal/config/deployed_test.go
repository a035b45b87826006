package config

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func warnsOf(t *testing.T, c *Config, want string) {
	t.Helper()
	failsWith(t, errors.New(strings.Join(c.Warnings(), "\n")), want)
}

func TestUnderAnyOtherNameTheTextDecidesTheFormat(t *testing.T) {
	iniWith(t, "[pgbouncer]")
	for text, want := range map[string]format{
		"[pgbouncer]":                            formatINI,
		"[databases]\n[pgbouncer]\nverbose = 1":  formatINI,
		"\ufeff; hello\r [PgBouncer]\rverbose=1": formatINI,
		"%include etc/pgbouncer.ini":             formatINI,
		oneDatabase:                              formatTOML,
		"# [pgbouncer]\n" + oneDatabase:          formatTOML,
		oneDatabase + "[pooler]\nlogin_notify_message = '''\n[pgbouncer]\n'''": formatTOML,
	} {
		for _, name := range []string{"pgbouncer.conf", "config", "pgbouncer.ini.2"} {
			write(t, name, text)
			equal(t, mustLoad(t, Source{File: name}).format, want)
		}
	}
}

func TestAHalfWrittenINIUnderAnotherNameFailsTheReload(t *testing.T) {
	iniWith(t, "")
	write(t, "config", "[databases]\napp = host=db\n[pgbouncer]")
	c := mustLoad(t, Source{File: "config"})
	write(t, "config", "[databases]\n")
	_, err := c.Reload()
	failsWith(t, err, "there is no [pgbouncer] section")
}

func TestAnINIDoesWithoutItsAuthFileUntilAReloadFindsIt(t *testing.T) {
	c := mustLoad(t, iniWith(t, "[pgbouncer]\nauth_file = later.txt"))
	warnsOf(t, c, "later.txt (no such file")
	equal(t, c.Passwords, map[string]string{})

	write(t, "later.txt", `"ann" "one"`)
	c = mustReload(t, c)
	equal(t, c.Warnings(), nil)
	equal(t, os.Remove("later.txt"), nil)
	c = mustReload(t, c)
	warnsOf(t, c, "later.txt")
	equal(t, c.Passwords, map[string]string{"ann": "one"})
}

func TestAnINIDoesWithoutItsHBAFileOnlyUntilItHasRules(t *testing.T) {
	c := mustLoad(t, iniWith(t, "[pgbouncer]\nauth_type = hba\nauth_hba_file = hba.conf"))
	c = mustReload(t, c)
	warnsOf(t, c, "every login is rejected")
	equal(t, c.OrEmpty(c.AuthHBAFile), os.DevNull)

	write(t, "hba.conf", "")
	c = mustReload(t, c)
	equal(t, os.Remove("hba.conf"), nil)
	equal(t, mustReload(t, c).OrEmpty(c.AuthHBAFile), c.AuthHBAFile)
}

func TestServerSSLModeMeansWhatItDoesInEachFormat(t *testing.T) {
	ini := mustLoad(t, iniWith(t, "[pgbouncer]\nserver_tls_sslmode = require\nserver_tls_ca_file = ca.crt"))
	warnsOf(t, ini, "server_tls_ca_file is not used")
	converted := mustLoad(t, Source{File: fileWith(t, ini.TOML())})
	toml := mustLoad(t, Source{File: fileWith(t, oneDatabase+"[pooler]\nserver_tls_sslmode = 'require'\nserver_tls_ca_file = 'ca.crt'")})
	equal(t, []bool{ini.ServerTLS.VerifiesServer(), converted.ServerTLS.VerifiesServer(), toml.ServerTLS.VerifiesServer()}, []bool{false, false, true})

	ini = mustLoad(t, iniWith(t, "[pgbouncer]\nserver_tls_sslmode = verify-ca\nserver_tls_ca_file = <system default>"))
	warnsOf(t, ini, "takes any public certificate")
	equal(t, []bool{ini.ServerTLS.VerifiesServer(), ini.ServerTLS.TrustsSystem()}, []bool{true, true})
}

func TestAValueWithNoCounterpartHereStartsWithAWarning(t *testing.T) {
	for line, want := range map[string]string{
		"client_tls_dheparams = legacy":                 "client_tls_dheparams has no effect",
		"server_tls13_ciphers = TLS_AES_128_CCM_SHA256": "CCM ciphers",
		"resolv_conf = absent.conf":                     "the system's name servers",
	} {
		warnsOf(t, mustLoad(t, iniWith(t, "[pgbouncer]\n"+line)), want)
	}
}

func TestOnlyPgBouncersOwnAuthQueriesAreRespelled(t *testing.T) {
	const own = "SELECT usename, passwd FROM pg_shadow WHERE usename=$1 AND NOT usesuper"
	for written, want := range map[string]string{
		DefaultAuthQuery: authIDQuery,
		"select usename,passwd from pg_catalog.pg_shadow where usename = $1;": shadowQuery,
		own: own,
	} {
		equal(t, qualified(written), want)
	}
}
