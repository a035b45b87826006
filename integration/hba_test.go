package integration

import (
	"os/user"
	"strings"
	"testing"
)

// hbaSettings writes both files and returns the settings that use them.
func (p *pooler) hbaSettings(rules, identities string) table {
	p.write("hba.conf", rules)
	p.write("ident.conf", identities)
	return table{"auth_type": "hba", "auth_hba_file": "hba.conf", "auth_ident_file": "ident.conf"}
}

func TestTheFirstMatchingHBARuleDecides(t *testing.T) {
	t.Parallel()
	ca, p := newAuthority(t), newPooler(newDatabase(t, sharedServer))
	p.write(authFile, defaultUsers+userLine("scram_user", scramPassword)+userLine("md5_user", md5Password))
	p.write("people", "scram_user\r\nmd5_user")
	p.start(config{"databases.other": nil, "databases.closed": nil, "pooler": ca.clientTLS("allow", p.hbaSettings(`
		host    closed      all      all          reject
		host    replication all      all          reject
		host    all         postgres 192.0.2.0/24 trust
		host    sameuser    other    127.0.0.0/8  trust
		hostssl all         app      all          trust
		host    all         @people  all          scram-sha-256`, ""))})
	secure := p.over(ca.trusted())

	secure.connect().exec("SELECT 1")
	p.beginLogin().dies("28000", "no encryption")
	secure.in("closed").beginLogin().dies("28000", "rejects connection")
	secure.with("replication", "true").beginLogin().dies("28000", "rejects replication")
	p.as("postgres").in("pgbouncer").beginLogin().dies("28000", `no pg_hba.conf entry for host "127.0.0.1"`)
	p.as("other").in("other").connect().exec("SELECT 1")
	p.as("other").beginLogin().dies("28000", "no pg_hba.conf entry")
	equal(t, "a user in the list", login(p.as("md5_user"), md5Password), "md5_user")
	equal(t, "a wrong password", login(p.as("scram_user"), md5Password), "28P01")
	p.awaitLog("hba.conf:7")
}

func TestPeerAdmitsTheSystemUserAndWhomItIsMappedTo(t *testing.T) {
	t.Parallel()
	me, err := user.Current()
	must(t, err)
	p := newPooler(newDatabase(t, sharedServer))
	p.write(authFile, userLine("app", "")+userLine("other", "")+userLine(me.Username, ""))
	settings := p.hbaSettings("local app all peer map=staff\nlocal own all peer\nhost all all all peer", `staff "`+me.Username+`" app`)
	settings["unix_socket_dir"] = p.dir
	local := p.start(config{"pooler": settings, "databases.own": {"user": "app"}}).target
	local.host = p.dir

	equal(t, "user", local.connect().value("SELECT session_user"), "app")
	local.as("other").beginLogin().dies("28000", "Peer authentication failed")
	local.in("own").as(me.Username).connect().exec("SELECT 1")
	local.in("own").as("other").beginLogin().dies("28000", "Peer authentication failed")
	p.as(me.Username).beginLogin().dies("28000", "rejects connection")
}

func TestHBARulesMapCertificatesAndCanAskForAPasswordToo(t *testing.T) {
	t.Parallel()
	ca, p := newAuthority(t), newPooler(newDatabase(t, sharedServer))
	p.write(authFile, defaultUsers+userLine("scram_user", scramPassword))
	settings := p.hbaSettings(`
		hostssl all scram_user all scram-sha-256 clientcert=verify-full
		hostssl all all        all cert map=mail`, `mail /^(.*)@example\.com$ \1`)
	settings["client_tls_ca_file"] = ca.CertFile
	p.start(config{"pooler": ca.clientTLS("require", settings)})

	mapped := p.using(ca.verifyFull(ca.Issue(t, "app@example.com")))
	equal(t, "the mapped user", login(mapped, ""), "app")
	equal(t, "another user", login(mapped.as("other"), ""), "28000")
	equal(t, "a name outside the map", login(p.using(ca.verifyFull(ca.Issue(t, "app"))), ""), "28000")

	both := p.as("scram_user").using(ca.verifyFull(ca.Issue(t, "scram_user")))
	equal(t, "certificate and password", login(both, scramPassword), "scram_user")
	equal(t, "the certificate alone", login(both, "guess"), "28P01")
	equal(t, "the password alone", login(both.using(ca.verifyFull()), scramPassword), "28000")
	equal(t, "another's certificate", login(mapped.as("scram_user"), scramPassword), "28P01")
}

func TestAReloadAppliesAnHBAFileWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	c := p.start(config{"pooler": p.hbaSettings("host all all all trust", "")}).connect()

	p.write("hba.conf", "host all app all reject\nhost all all all sideways")
	contains(t, p.console().query("RELOAD").failure().Message, "hba.conf:2", "sideways")
	p.connect()

	p.write("hba.conf", "host all app all reject\nhost all all all trust")
	p.console().exec("RELOAD")
	p.beginLogin().dies("28000", "rejects connection")
	c.exec("SELECT 1")
}

func TestASuffixThatTheServerCutsOffGetsNoNamePastItsHBARule(t *testing.T) {
	t.Parallel()
	longest := strings.Repeat("n", 63)
	p := newPooler(newDatabase(t, sharedServer))
	rules := "host " + longest + " all all reject\nhost all " + longest + " all reject\nhost all all all trust"
	p.start(config{"pooler": p.hbaSettings(rules, ""), `databases."*"`: nil})
	p.in(longest+"x").beginLogin().dies("28000", "rejects connection")
	p.as(longest+"x").beginLogin().dies("28000", "rejects connection")
}
