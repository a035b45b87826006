package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

func TestAnUnknownUserLooksLikeAWrongPassword(t *testing.T) {
	each(t, map[string]string{"plain": "plain", "md5": "md5", "SCRAM": "scram-sha-256"}, func(t *testing.T, authType string) {
		p := newPooler(newDatabase(t, sharedServer))
		p.write(authFile, userLine("listed", "s3cret")+userLine("empty", ""))
		p.start(config{"pooler": authQuerySettings(table{"auth_type": authType})})
		looks := func(g target) string {
			return strings.ReplaceAll(fmt.Sprintf("%#v", refusalOf(g, "guess")), g.user, "USER")
		}
		want := looks(p.as("listed"))
		for _, user := range []string{"stranger", "empty", "scram_user", "md5_user", "other"} {
			equal(t, "the refusal of "+user, looks(p.as(user)), want)
		}
		equal(t, "the refusal in an unknown database", looks(p.as("listed").in("absent")), want)
	})
}

func TestAnUnknownUserGetsASaltLikeAnyOther(t *testing.T) {
	t.Parallel()
	cfg := config{"pooler": authQuerySettings(nil)}
	p := newPooler(newDatabase(t, sharedServer)).startWithConsole(cfg)
	salting := func(user string) string {
		c := p.as(user).beginLogin()
		c.until('R')
		c.send(encode(&pgproto3.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256", Data: []byte("n,,n=,r=nonce")}))
		return regexp.MustCompile(`,s=.*`).FindString(string(c.until('R')[0].body))
	}
	first := salting("stranger")
	equal(t, "its length", len(first), len(salting("scram_user")))
	equal(t, "two strangers share one", first == salting("visitor"), false)
	p.reload(cfg)
	equal(t, "the same stranger's, later", salting("stranger"), first)
}

func TestATokenMayHave64KiBAndNoMore(t *testing.T) {
	t.Parallel()
	token := strings.Repeat("t", 64<<10)
	p := newPooler(newDatabase(t, sharedServer))
	p.write(authFile, userLine("app", token))
	p.start(config{"pooler": {"auth_type": "plain"}}).connectWith(token).exec("SELECT 1")
	p.answer(token[1:]).dies("28P01", "app")

	c := p.beginLogin()
	c.until('R')
	c.send(passwordMessage(token + "t")[:5])
	c.dies("08P01", "length")
}

func TestMaxPendingLoginsDropsTheOldestLoginAndStallsNobodyElse(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	p.write(authFile, userLine("app", "s3cret"))
	p.start(config{"pooler": {"auth_type": "plain", "max_pending_logins": 2, "unix_socket_dir": p.dir}})
	established := p.connectWith("s3cret")
	stallLogin := func() *client {
		c := p.beginLogin()
		c.until('R')
		return c
	}
	oldest, younger := stallLogin(), stallLogin()
	queued := p.beginLogin()

	established.exec("SELECT 1")
	local := p.target
	local.host = p.dir
	local.connectWith("s3cret")

	queued.until('R')
	oldest.dies("53300", "max_pending_logins")
	for _, c := range []*client{younger, queued} {
		c.send(passwordMessage("s3cret"))
		c.succeeds()
	}
}

func TestEveryWayToEndALoginFreesItsPlace(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	p := startPooler(t, config{"pooler": ca.clientTLS("allow", table{"max_pending_logins": 1})})
	p.console()
	p.dial().vanish()
	p.as("stranger").beginLogin().untilClosed()
	p.in("absent").beginLogin().untilClosed()
	equal(t, "a client that distrusts us gets in", admits(p.target, newAuthority(t).trusted()), false)
	p.connect().cancel()
	p.over(ca.trusted()).connect()
	equal(t, "a login was dropped", p.hasLogged("max_pending_logins"), false)
}

func TestAStalledTLSHandshakeMeetsTheLoginTimeout(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": newAuthority(t).clientTLS("allow", table{"client_login_timeout": 0.5})})
	c := p.dial()
	equal(t, "the answer", c.ask(&pgproto3.SSLRequest{}), "S")
	equal(t, "plaintext replies", len(c.untilClosed()), 0)
	p.awaitLog("client_login_timeout")
}

func TestNoSecretAppearsInALogSHOWMetricOrError(t *testing.T) {
	t.Parallel()
	const marker = "s3cret" // every password has it
	p := newPooler(newDatabase(t, sharedServer))
	verifier, hash := p.db.secretOf("scram_user"), p.db.secretOf("md5_user")
	p.write(authFile, userLine("postgres", "")+userLine("app", "app-s3cret")+userLine("scram_user", verifier))
	p.write("secret", "file-s3cret")
	address := target{host: loopback, port: freePort(t)}.address()
	cfg := config{
		"pooler":            {"verbose": 2, "http_addr": address},
		"databases.inline":  {"user": "scram_user", "password": "inline-s3cret"},
		"databases.file":    {"user": "scram_user", "password_file": "secret"},
		"databases.command": {"user": "scram_user", "password_command": []string{"echo", "command-s3cret"}},
		"databases.failing": {"user": "scram_user", "password_command": []string{"sh", "-c", "echo out-s3cret; echo err-s3cret >&2; exit 1"}},
	}
	p.start(cfg).console()
	cfg["pooler"] = authQuerySettings(table{
		"auth_type": "plain", "verbose": 2, "http_addr": address, "query_wait_timeout": 1,
		"auth_ldap_options": "ldapserver=127.0.0.1 ldapbasedn=dc=test ldapbinddn=cn=finder ldapbindpasswd=ldap-s3cret",
	})
	p.reload(cfg)

	var seen strings.Builder
	for user, password := range map[string]string{"app": "app-s3cret", "scram_user": scramPassword, "md5_user": md5Password} {
		equal(t, "user", login(p.as(user), password), user)
		fmt.Fprintf(&seen, "%#v\n", refusalOf(p.as(user), "mistyped-s3cret"))
	}
	for _, database := range []string{"inline", "file", "command", "failing"} {
		fmt.Fprintf(&seen, "%#v\n", refusalOf(p.in(database), "app-s3cret"))
	}
	help := decode[pgproto3.NoticeResponse](p.console().exec("SHOW HELP").ofKind('N')[0]).Detail
	for _, show := range regexp.MustCompile(`SHOW [A-Z_]+`).FindAllString(help, -1) {
		fmt.Fprintln(&seen, p.console().exec(show).rows())
	}
	for _, broken := range [][2]string{{authFile, `"app" "unclosed-s3cret`}, {configFile, "[databases.app]\npassword = s3cret"}} {
		p.write(broken[0], broken[1])
		failure := p.console().query("RELOAD").failure()
		contains(t, failure.Message, broken[0])
		fmt.Fprintf(&seen, "%#v\n", failure)
	}
	seen.WriteString(metricsPage(t, address) + p.log())

	contains(t, seen.String(), "auth_ldap_options", "pooler_pool_", "login failed")
	for line := range strings.Lines(seen.String()) {
		for _, secret := range []string{marker, verifier[len(verifier)-40:], hash[3:]} {
			if strings.Contains(line, secret) {
				t.Errorf("%s appears in: %s", secret, line)
			}
		}
	}
}

func TestNoPasswordBeyondLoopbackIsWarnedAbout(t *testing.T) {
	type listening struct {
		authType, addr string
		warns          bool
	}
	each(t, map[string]listening{
		"trust": {"trust", "*", true}, "any": {"any", "*", true},
		"trust on loopback": {"trust", loopback, false}, "SCRAM": {"scram-sha-256", "*", false},
	}, func(t *testing.T, l listening) {
		p := newPooler(newDatabase(t, sharedServer))
		p.configure(config{"pooler": {"auth_type": l.authType, "listen_addr": l.addr}})
		p.launch("check", configFile) // it gives a start's warnings and opens no socket, so the test exposes nothing
		equal(t, "exit status", p.awaitExit(), 0)
		equal(t, "warned", p.hasLogged("logs in with no password"), l.warns)
	})
}
