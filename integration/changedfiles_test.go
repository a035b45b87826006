package integration

import (
	"os"
	"testing"
	"time"

	"pooler/internal/testlab/certtest"
)

// mount replaces the files under secret/ as Kubernetes does, by swapping one link.
func (p *pooler) mount(version string, files map[string]string) {
	must(p.t, os.MkdirAll(p.path("secret/"+version), 0o700))
	for name, text := range files {
		p.write("secret/"+version+"/"+name, text)
		_ = os.Symlink("..data/"+name, p.path("secret/"+name)) // It exists from the second time on.
	}
	must(p.t, os.Symlink(version, p.path("secret/..data_tmp")))
	must(p.t, os.Rename(p.path("secret/..data_tmp"), p.path("secret/..data")))
}

func TestMountedFilesAreFollowedWithoutAReload(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	p := newPooler(newDatabase(t, startTLSServer(t, ca)))
	files := func(name, users, serverCA string) map[string]string {
		own := ca.Issue(t, name, certtest.Hosts(loopback))
		return map[string]string{"tls.crt": string(own.CertPEM), "tls.key": string(own.KeyPEM), "users": users, "ca.crt": serverCA}
	}
	p.mount("..1", files("first", defaultUsers, string(newAuthority(t).CertPEM)))
	p.start(config{
		"pooler": {
			"client_tls_sslmode": "allow", "client_tls_cert_file": "secret/tls.crt", "client_tls_key_file": "secret/tls.key",
			"auth_file": "secret/users", "query_wait_timeout": 0,
		},
		"databases.verified": {"server_tls_sslmode": "verify-full", "server_tls_ca_file": "secret/ca.crt"},
	})
	secure := p.over(ca.trusted())
	shown := func() string { return secure.connect().tlsState().PeerCertificates[0].Subject.CommonName }
	c := secure.connect()
	backend := c.backendPID()
	refusal := refusalOf(p.in("verified"), "")
	contains(t, refusal.Message+refusal.Detail, "certificate verify failed")
	p.console().exec("SET default_pool_size = 7")
	p.write(configFile, "[pooler]\n[databases]\n")

	p.mount("..2", files("second", defaultUsers+userLine("tls_user", ""), string(ca.CertPEM)))
	eventually(t, "the certificate", "second", shown)
	eventually(t, "the new user is known", 1, func() int { return len(p.show("USERS", "name", "tls_user")) })
	eventually(t, "the server is trusted", "1", func() string {
		value, _ := driverValue(p.as("tls_user").in("verified"), "", "SELECT 1") // The last failure is remembered for a moment.
		return value
	})
	equal(t, "the backend", c.backendPID(), backend)
	equal(t, "default_pool_size", p.showOne("CONFIG", "key", "default_pool_size")["value"], "7")

	third := files("third", "", "")
	p.write("secret/tls.crt", third["tls.crt"])
	p.awaitLog("private key does not match")
	equal(t, "the certificate", shown(), "second")
	p.write("secret/tls.key", third["tls.key"])
	eventually(t, "the certificate", "third", shown)
}

func TestSetDoesNotPutAHalfWrittenFileInForce(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	p.write("hba.conf", "host pgbouncer all all trust\nhost all all all trust\n")
	p.startWithConsole(config{"pooler": {"auth_type": "hba", "auth_hba_file": "hba.conf"}})
	p.write("hba.conf", "host pgbouncer all all trust")
	p.console().exec("SET default_pool_size = 7")
	equal(t, "after another setting", login(p.target, ""), p.user)
	p.console().exec("SET auth_hba_file = '" + p.path("hba.conf") + "'")
	equal(t, "after the file's own setting", login(p.target, ""), "28000")
}

func TestCertificatesNearTheirEndGetAWarning(t *testing.T) {
	t.Parallel()
	ca, oldCA := newAuthority(t), certtest.NewCA(t, "old authority", certtest.Expired)
	shown, tenant := ca.Issue(t, "shown", certtest.ExpiresIn(72*time.Hour)), ca.Issue(t, "tenant", certtest.Expired)
	p := startPooler(t, config{
		"pooler":           ca.clientTLS("allow", table{"client_tls_cert_file": shown.CertFile, "client_tls_key_file": shown.KeyFile, "client_tls_ca_file": oldCA.CertFile}),
		"databases.tenant": {"server_tls_sslmode": "verify-ca", "server_tls_ca_file": oldCA.CertFile, "server_tls_cert_file": tenant.CertFile, "server_tls_key_file": tenant.KeyFile},
	})
	output, valid := p.check()
	equal(t, "the configuration is valid", valid, true)
	atStart := p.log()
	p.console().exec("RELOAD")
	p.awaitLog("configuration reloaded")
	for _, text := range []string{output, atStart, p.log()[len(atStart):]} {
		contains(t, text,
			"client_tls_cert_file "+shown.CertFile+`: the certificate "CN=shown" expires soon`,
			"client_tls_ca_file "+oldCA.CertFile+`: the certificate "CN=old authority" expired on`,
			"server_tls_ca_file "+oldCA.CertFile, "server_tls_cert_file "+tenant.CertFile+`: the certificate "CN=tenant" expired on`)
	}
}
