package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// includeTenants puts an include above what configure has written.
func (p *pooler) includeTenants(dir string) {
	p.write(configFile, fmt.Sprintf("include = [%q]\n", dir+"/*.toml")+p.fileText(configFile))
}

func (p *pooler) writeTenant(name, more string) {
	server := p.db.server
	p.write("conf.d/"+name+".toml", fmt.Sprintf("[databases.%s]\nhost = %q\nport = %d\ndbname = %q\n%s", name, server.Host, server.Port, p.db.name, more))
}

// check returns what pooler check prints, and whether it has succeeded.
func (p *pooler) check() (output string, valid bool) {
	printed, err := command(p.t.Context(), executable, "check", p.path(configFile)).CombinedOutput()
	return string(printed), err == nil
}

func TestTenantsComeAndGoByFileAndDisturbNoOtherPool(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	must(t, os.Mkdir(p.path("conf.d"), 0o700))
	for i := range 500 {
		p.writeTenant(fmt.Sprint("t", i), "pool_size = 1\nserver_tls_sslmode = 'allow'\n")
	}
	p.configure(nil)
	p.includeTenants("conf.d")
	p.run(configFile)
	idle, holder, waiter, listener, leaver := p.in("t1").connect(), p.in("t2").connect(), p.in("t2").connect(), p.in("t3").connect(), p.in("t4").connect()
	idle.exec("SET work_mem = '7MB'")
	listener.exec("LISTEN news")
	idleBackend, held := idle.backendPID(), holder.hold()
	p.enqueue(waiter, "SELECT 42", 1)

	p.writeTenant("added", "")
	p.write("conf.d/copy.toml", "\n"+p.fileText("conf.d/added.toml"))
	output, valid := p.check()
	equal(t, "the configuration is valid", valid, false)
	for _, message := range []string{output, p.console().query("RELOAD").failure().Message} {
		contains(t, message, `copy.toml:2: database "added" is already defined at `, "added.toml:1")
	}
	p.in("added").beginLogin().dies("3D000", "added")

	must(t, os.Remove(p.path("conf.d/copy.toml")))
	must(t, os.Remove(p.path("conf.d/t4.toml")))
	p.writeTenant("t5", "server_tls_sslmode = 'disable'\n")
	p.console().exec("RELOAD")
	leaver.dies("57P01", "removed")
	p.in("added").connect().exec("NOTIFY news")
	listener.until('A')
	equal(t, "the idle backend", idle.backendPID(), idleBackend)
	equal(t, "work_mem", idle.value("SHOW work_mem"), "7MB")
	holder.exec("COMMIT")
	equal(t, "the waiter's result", waiter.succeeds().value(), "42")
	equal(t, "the backend that was held", waiter.backendPID(), held)
}

func TestATakeoverReadsTheIncludedFilesAnew(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	must(t, os.Mkdir(p.path("conf.d"), 0o700))
	p.writeTenant("first", "")
	p.configure(nil)
	p.includeTenants("conf.d")
	p.run(configFile)
	c := p.in("first").connect()

	p.writeTenant("second", "")
	next := p.successor(nil)
	next.includeTenants(p.path("conf.d"))
	p.mayExit = true
	next.launch("-R", configFile)
	equal(t, "the old process's exit status", p.awaitExit(), 0)
	c.exec("SELECT 1")
	next.in("second").connect().exec("SELECT 1")
}

func TestADatabaseHasTimeoutsOfItsOwn(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"databases.slow": nil, "databases.idle": nil})
	slow, idle, other := p.in("slow").connect(), p.in("idle").connect(), p.connect()
	other.hold()
	p.reload(config{"databases.slow": {"query_timeout": 0.2}, "databases.idle": {"idle_transaction_timeout": 0.2}})
	slow.send(query("SELECT pg_sleep(60)"))
	slow.dies("57014", "query_timeout")
	idle.exec("BEGIN")
	idle.dies("25P03", "idle_transaction_timeout")
	other.exec("SELECT pg_sleep(0.5); COMMIT")
}

func TestADatabasesTLSSettingsApplyToEveryConnectionToIt(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	server := startTLSServer(t, ca)
	own := ca.Issue(t, "cert_user")
	secure := table{
		"server_tls_sslmode": "verify-full", "server_tls_ca_file": ca.CertFile, "server_tls_cert_file": own.CertFile, "server_tls_key_file": own.KeyFile,
		"target_session_attrs": "primary",
	}
	p := newPooler(newDatabase(t, server))
	must(t, server.Exec("postgres", "ALTER ROLE cert_user REPLICATION"))
	p.write(authFile, defaultUsers+userLine("cert_user", ""))
	cfg := config{"pooler": {"server_tls_sslmode": "disable", "fleet": "f"}, "databases.app": secure, "databases.clear": nil, `databases."*"`: secure}
	p.start(cfg)

	// The server lets cert_user in only with the database's certificate.
	g := p.as("cert_user")
	c := g.connect()
	c.exec("LISTEN news")
	for _, name := range []string{"pooler listener", "pooler watcher", "pooler budget"} {
		eventually(t, name+" uses TLS", "t", func() string {
			return p.db.admin.value("SELECT coalesce(bool_and(ssl), false) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = '" + name + "'")
		})
	}
	p.db.closeGate()
	c.send(query(throughGate))
	p.db.awaitAtGate(1)
	c.cancel()
	equal(t, "the canceled query", c.ready(1).failure().Code, "57014")
	g.with("replication", "database").connect().exec("IDENTIFY_SYSTEM")
	equal(t, `a backend of "*" uses TLS`, g.in("postgres").connect().value(backendUsesTLS), "t")

	plain := p.in("clear").connect()
	equal(t, "another database's backend uses TLS", plain.value(backendUsesTLS), "f")
	backend := c.backendPID()
	cfg["databases.clear"] = table{"server_tls_sslmode": "require"}
	p.reload(cfg)
	equal(t, "after the reload it does", plain.value(backendUsesTLS), "t")
	equal(t, "the backend of the database that has not changed", c.backendPID(), backend)

	cfg["databases.clear"]["server_tls_ca_file"] = "gone.crt"
	p.configure(cfg)
	message := p.console().query("RELOAD").failure().Message
	contains(t, message, configFile+":", `database "clear": server_tls_ca_file`, "gone.crt")
	equal(t, "times that the file is named", strings.Count(message, configFile), 1)
}

func TestADatabasesTLSSettingsApplyToItsStandbys(t *testing.T) {
	t.Parallel()
	// These servers offer no TLS, so the global setting would fail every connection.
	c := startCluster(t, "SELECT 1")
	c.startRouting(table{"server_tls_sslmode": "require"}, table{"server_tls_sslmode": "disable"})
}
