package config

import (
	"os/user"
	"path/filepath"
	"testing"
	"time"
)

func TestAPasswordInAURLNeedsNoEscapeThatLibpqDoesWithout(t *testing.T) {
	for _, password := range []string{"a^b", "a[b]", "a{b}|c", "pässword", `a\"<b>`, "1#2", "1?a=b", "a:b,c", "a b", "a@b", "a&b+c`"} {
		for _, rest := range []string{"@db/shop", "@db?dbname=shop", "@db:5432/shop?application_name=a@b/c"} {
			c := mustLoad(t, Source{URL: "postgres://app:" + password + rest})
			equal(t, c.Passwords, map[string]string{"app": password})
			equal(t, c.Databases["shop"].Hosts, []Host{{"db", 5432}})
		}
	}
}

func TestEachPartOfAURLIsReadAsLibpqReadsIt(t *testing.T) {
	type login struct {
		user, database string
		hosts          []Host
	}
	own, err := user.Current()
	equal(t, err, nil)
	for url, want := range map[string]login{
		"postgresql://u@%2Frun%2Fpostgresql/shop":   {"u", "shop", []Host{{"/run/postgresql", 5432}}},
		"postgresql://u@%2Ftmp:7,db:/shop":          {"u", "shop", []Host{{"/tmp", 7}, {"db", 5432}}},
		"postgresql://u@%40abstract/shop":           {"u", "shop", []Host{{"@abstract", 5432}}},
		"postgresql://u@[fe80::1%25eth0]:7/a%2Fb#c": {"u", "a/b#c", []Host{{"fe80::1%eth0", 7}}},
		"postgresql://u@:7/my@db?":                  {"u", "my@db", []Host{{"", 7}}},
		"postgresql://db?user=u@v&%64bname=a;b&":    {"u@v", "a;b", []Host{{"db", 5432}}},
		"postgresql://u@a,b/shop?port=7,":           {"u", "shop", []Host{{"a", 7}, {"b", 5432}}},
		"postgresql://u@db/shop?hostaddr=127.0.0.2": {"u", "shop", []Host{{"127.0.0.2", 5432}}},
		"postgresql://db/shop":                      {own.Username, "shop", []Host{{"db", 5432}}},
	} {
		name, db := mustLoad(t, Source{URL: url}).URLLogin()
		equal(t, login{name, db.DBName, db.Hosts}, want)
	}
}

func TestAURLsParametersBecomeSettings(t *testing.T) {
	c := mustLoad(t, Source{URL: "postgres://u@db/shop?connect_timeout=3&fallback_application_name=web&sslmode=disable&ssl=true" +
		"&options=-c%20search_path%3Dshop&client_encoding=auto&keepalives=0&keepalives_idle=30&keepalives_interval=-1&keepalives_count=4" +
		"&tcp_user_timeout=1500&ssl_min_protocol_version=TLSv1.3&load_balance_hosts=disable&gssencmode=disable&require_auth=!password,!md5" +
		"&sslsni=0"})
	db := c.Databases["shop"]
	equal(t, []any{db.ApplicationName, db.Options, db.ClientEncoding, db.LoadBalanceHosts}, []any{"web", "-c search_path=shop", "", NoBalancing})
	equal(t, []any{c.ServerConnectTimeout, c.TCPKeepalive, c.TCPKeepidle, c.TCPKeepintvl, c.TCPKeepcnt, c.TCPUserTimeout},
		[]any{3 * time.Second, false, 30 * time.Second, time.Duration(0), 4, 1500 * time.Millisecond})
	methods := c.ServerTLS.RequireAuth
	equal(t, []any{c.ServerTLS.Mode, c.ServerTLS.Protocols, methods.Allows("md5"), methods.Allows("none")}, []any{SSLRequire, "tlsv1.3", false, true})
	equal(t, c.Warnings(), []string{"the URL's sslsni has no effect"})
}

func TestAURLIsRefusedIfAProtectionThatItAsksForWouldBeLost(t *testing.T) {
	for parameters, want := range map[string]string{
		"gssencmode=require":                     "its gssencmode asks for",
		"sslcrl=s3cret":                          "its sslcrl asks for",
		"replication=database":                   "its replication asks for",
		"hostaddr=127.0.0.2&sslmode=verify-full": "its hostaddr cannot",
		"require_auth=md5,!none":                 "its require_auth is not valid",
		"ssl_max_protocol_version=TLSv1.1":       "must be a range",
		"connect_timeout=s3cret":                 "its connect_timeout is not valid",
		"ssl=s3cret":                             "may only have the parameters",
		"passfile=/dev/null":                     "has no password",
		"service=s3cret":                         "its service cannot be read",
	} {
		_, err := Load(Source{URL: "postgres://u@db/shop?" + parameters})
		failsWith(t, err, want)
	}
}

func TestAURLTakesWhatItLacksFromItsServiceAndPassfile(t *testing.T) {
	dir := t.TempDir()
	passfile := filepath.Join(dir, "passwords")
	write(t, passfile, "db:5432:*:ann:wrong\ndb:7:shop:ann:s3\\:cret\n")
	write(t, filepath.Join(dir, ".pg_service.conf"), "[shop]\nhost=db\nport=6\ndbname=shop\npassfile="+passfile)
	c := mustLoad(t, Source{URL: "postgres://:7?service=shop", Environ: []string{"HOME=" + dir, "PGUSER=ann"}})
	equal(t, c.Passwords, map[string]string{"ann": "s3:cret"})
	equal(t, []any{c.Databases["shop"].Hosts, c.AuthType}, []any{[]Host{{"db", 7}}, AuthSCRAM})
}
