package integration

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"pooler/internal/testlab/pgtest"
)

// withNegativeSerial sets the sign bit of the serial number, which crypto/x509 refuses to do. That breaks the signature.
func withNegativeSerial(t *testing.T, ca authority) (certPEM, keyPEM []byte) {
	own := ca.Issue(t, "server")
	der := bytes.Clone(own.X509.Raw)
	serial := own.X509.SerialNumber.Bytes()
	at := bytes.Index(der, serial)
	if serial[0] >= 0x80 { // A zero byte stands before it.
		at--
	}
	der[at] = 0x80
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), own.KeyPEM
}

func TestRequireInAnINIEncryptsAndVerifiesNothing(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	cert, key := withNegativeSerial(t, ca)
	server, err := pgtest.Start(pgtest.Options{
		Settings: map[string]string{"ssl": "on"}, Files: map[string][]byte{"server.crt": cert, "server.key": key},
	})
	must(t, err)
	t.Cleanup(server.Stop)
	must(t, server.Exec("postgres", "CREATE ROLE app LOGIN"))
	p := newPooler(newDatabase(t, server))
	p.writeProcessINI("server_tls_sslmode = require", "server_tls_ca_file = "+newAuthority(t).CertFile)
	p.run(iniFile)
	equal(t, "the backend uses TLS", p.connect().value(backendUsesTLS), "t")
	p.awaitLog("server_tls_ca_file is not used")

	p.console().exec("SET pgbouncer_server_sslmode = 0")
	refusal := refusalOf(p.as("postgres"), "")
	contains(t, refusal.Message+refusal.Detail, "certificate verify failed")
}

func TestAnINIStartsBeforeItsAuthFilesAreWritten(t *testing.T) {
	p := iniPooler(t, "auth_file = later.txt", "auth_type = hba", "auth_hba_file = later.conf")
	p.run(iniFile)
	equal(t, "a login with neither file", login(p.target, ""), "28000")
	p.write("later.txt", defaultUsers)
	p.write("later.conf", "host all all 0/0 trust")
	p.signal(syscall.SIGHUP)
	p.awaitLog("configuration reloaded")
	equal(t, "a login with both", login(p.target, ""), "app")
}

func TestStatsUsersPrefixLetsUsersOnlyLookAtTheConsole(t *testing.T) {
	p := iniPooler(t, "stats_users_prefix = robot_")
	p.write(authFile, defaultUsers+userLine("robot_one", ""))
	p.run(iniFile)
	robot := p.as("robot_one").in("pgbouncer").connect()
	contains(t, robot.value("SHOW VERSION"), "PgBouncer")
	contains(t, robot.query("RELOAD").failure().Message, "admin access needed")
	equal(t, "another user", login(p.in("pgbouncer"), ""), "42501")
}

func TestADaemonKeepsTheNameOfItsLinkAndReadsAnINIUnderAnyName(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("a process's name is read from /proc")
	}
	p := iniPooler(t)
	must(t, os.Rename(p.path(iniFile), p.path("pgbouncer.conf")))
	must(t, os.Symlink(executable, p.path("pgbouncer")))
	start := command(t.Context(), "./pgbouncer", "-d", "pgbouncer.conf")
	start.Dir = p.dir
	must(t, start.Run())
	pid, err := strconv.Atoi(strings.TrimSpace(p.fileText(pidFile)))
	must(t, err)
	t.Cleanup(func() {
		must(t, syscall.Kill(pid, syscall.SIGQUIT))
		p.awaitLine(ownLog, "LOG stopped$")
	})
	name, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	must(t, err)
	equal(t, "the process's name", string(name), "pgbouncer\n")
	equal(t, "pool_mode", p.showOne("CONFIG", "key", "pool_mode")["value"], "session")
}

func TestAURLsParametersReachTheServer(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	p.env = []string{"POOLER_LISTEN_PORT=" + strconv.Itoa(p.port), "POOLER_UNIX_SOCKET_DIR="}
	role, password := p.db.newRole("scram"), "a^[b]{c}|#?ä"
	p.db.setPassword(role, password)
	p.run("--url", fmt.Sprintf("postgresql://%s:%s@%s/%s?connect_timeout=5&application_name=shop&options=-c%%20search_path%%3Dnorth"+
		"&require_auth=scram-sha-256", role, password, p.db.direct().address(), p.db.name))
	got, err := driverValue(p.as(role).in(p.db.name), password, "SELECT current_setting('application_name') || ' ' || current_setting('search_path')")
	must(t, err)
	equal(t, "the settings", got, "shop north")
}

func TestServerRequireAuthRefusesAServerThatAsksForAnotherMethod(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	p.write(authFile, defaultUsers+userLine("md5_user", md5Password)+userLine("scram_user", scramPassword))
	p.start(config{"pooler": {"server_require_auth": "scram-sha-256"}})
	equal(t, "SCRAM", login(p.as("scram_user"), ""), "scram_user")
	for user, method := range map[string]string{"app": "none", "md5_user": "md5"} {
		refusal := refusalOf(p.as(user), "")
		contains(t, refusal.Message+refusal.Detail, "method is "+method+", which server_require_auth")
	}
}

func TestExactColumnsGiveShowStatsThoseOfPgBouncersRelease(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	p.connect().exec("SELECT 1")
	equal(t, "columns by default", len(p.showOne("STATS", "database", "app")), 25)
	p.console().exec("SET pgbouncer_exact_columns = 1")
	equal(t, "columns with the setting", len(p.showOne("STATS", "database", "app")), 23)
}
