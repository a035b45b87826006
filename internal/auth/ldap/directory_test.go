package ldap_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pooler/internal/auth/hba"
	"pooler/internal/auth/ldap"
	"pooler/internal/testlab/ldaptest"
)

const (
	simple = ` ldapprefix=uid= ldapsuffix=",` + ldaptest.PeopleDN + `"`
	search = ` ldapbasedn="` + ldaptest.BaseDN + `"`
	reader = ` ldapbinddn="` + ldaptest.ReaderDN + `" ldapbindpasswd=` + ldaptest.ReaderPassword
	odd    = `#é, a+b (c*) \ "d"`
)

func start(t *testing.T) *ldaptest.Server {
	return ldaptest.Start(t, map[string]string{"ann": "ann-secret", "bob": "bob-secret", odd: "odd-secret"})
}

func at(port int) string { return fmt.Sprintf("ldapserver=%s ldapport=%d", ldaptest.Host, port) }

func parse(t *testing.T, text string) (*ldap.Directory, error) {
	t.Helper()
	options, err := hba.ParseOptions(text)
	if err != nil {
		t.Fatal(err)
	}
	return ldap.New(options)
}

func open(t *testing.T, text string) *ldap.Directory {
	t.Helper()
	d, err := parse(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// wantFault expects an error that is not the user's, and that names its cause and no password.
func wantFault(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || errors.Is(err, ldap.ErrDenied) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "-secret") {
		t.Errorf("got %v, want a fault about %q", err, cause)
	}
}

// isolate hides the machine's LDAP settings, and applies conf as its ldap.conf.
func isolate(t *testing.T, conf string) {
	t.Helper()
	for _, name := range []string{"SSL_CERT_FILE", "LDAPTLS_CACERT", "LDAPTLS_CACERTDIR", "LDAPTLS_REQCERT"} {
		t.Setenv(name, "")
	}
	file := filepath.Join(t.TempDir(), "ldap.conf")
	if err := os.WriteFile(file, []byte("\ufeffTLS_REQCERT demand\r\n"+conf), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("LDAPCONF", file)
}

// impostor accepts one connection on loopback and hands it to serve. It returns its address.
func impostor(t *testing.T, serve func(net.Conn)) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", ldaptest.Host+":0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			serve(conn)
		}
	}()
	return listener.Addr().String()
}

func TestEveryModeAdmitsOnlyTheRightPassword(t *testing.T) {
	s := start(t)
	isolate(t, "TLS_CACERT "+s.CAFile)
	ldaps := fmt.Sprintf("ldaps://%s:%d", ldaptest.Host, s.TLSPort)
	for name, options := range map[string]string{
		"simple bind":      at(s.Port) + simple,
		"search":           at(s.Port) + search,
		"search as reader": at(s.Port) + search + reader + ` ldapsearchfilter=mail=$username@example.org`,
		"attribute":        at(s.Port) + search + " ldapsearchattribute=uid",
		"StartTLS":         at(s.Port) + search + " ldaptls=1",
		"ldaps":            at(s.TLSPort) + simple + " ldapscheme=ldaps",
		"URL":              `ldapurl="` + s.URL() + "/" + ldaptest.PeopleDN + `?uid,cn?one"`,
		"URL with filter":  `ldapurl="` + ldaps + `/dc=example%2Cdc=org??sub?(|(uid=$username)(cn=%23$username))"`,
		"URL with prefix":  "ldapurl=" + ldaps + simple,
	} {
		t.Run(name, func(t *testing.T) {
			d := open(t, options)
			for user, password := range map[string]string{"ann": "ann-secret", odd: "odd-secret"} {
				if err := d.Check(t.Context(), user, password); err != nil {
					t.Errorf("%q: %v", user, err)
				}
			}
			for _, login := range [][2]string{
				{"ann", "bob-secret"}, {"ann", ""}, {"nobody", "ann-secret"}, {"", "ann-secret"},
				{"an*", "ann-secret"}, {`\61nn`, "ann-secret"}, {"ann)(uid=ann", "ann-secret"}, {"ann\xff", "ann-secret"},
			} {
				err := d.Check(t.Context(), login[0], login[1])
				if !errors.Is(err, ldap.ErrDenied) || strings.Contains(err.Error(), "-secret") {
					t.Errorf("%q: got %v, want a denial", login, err)
				}
			}
		})
	}
}

func TestOnlyTheOneEntryThatTheOptionsNameIsTried(t *testing.T) {
	s := start(t)
	for name, c := range map[string]struct{ options, user string }{
		"two entries":      {at(s.Port) + search + ` ldapsearchfilter=(|(uid=$username)(uid=bob))`, "ann"},
		"many entries":     {at(s.Port) + search + ` ldapsearchfilter=(|(uid=$username)(uid=*))`, "ann"},
		"out of scope":     {`ldapurl="` + s.URL() + "/" + ldaptest.BaseDN + `?uid?one"`, "ann"},
		"default scope":    {`ldapurl="` + s.URL() + "/" + ldaptest.PeopleDN + `"`, "ann"},
		"hidden attribute": {at(s.Port) + search + " ldapsearchattribute=mail", "ann@example.org"},
		"name with a path": {at(s.Port) + ` ldapprefix=uid= ldapsuffix=",` + ldaptest.BaseDN + `"`, "ann,cn=people"},
	} {
		if err := open(t, c.options).Check(t.Context(), c.user, "ann-secret"); !errors.Is(err, ldap.ErrDenied) {
			t.Errorf("%s: got %v, want a denial", name, err)
		}
	}
}

func TestABrokenSetUpIsNotBlamedOnTheUser(t *testing.T) {
	s := start(t)
	isolate(t, "TLS_CACERT "+s.CAFile)
	for options, cause := range map[string]string{
		at(s.Port) + search + reader + "-not":                  "ldapbinddn",
		at(s.Port) + " ldapbasedn=dc=elsewhere":                "dc=elsewhere",
		at(s.Port) + simple + " ldapscheme=ldaps":              "LDAP server",
		at(s.TLSPort) + simple + " ldaptls=1":                  "StartTLS",
		at(s.TLSPort) + simple + " ldapscheme=ldaps ldaptls=1": "encrypted already",
	} {
		wantFault(t, open(t, options).Check(t.Context(), "ann", "ann-secret"), cause)
	}
}

func TestTheServersCertificateIsVerified(t *testing.T) {
	s, other := start(t), start(t)
	for name, c := range map[string]struct{ conf, variable, host, fault string }{
		"unknown CA":       {fault: "certificate"},
		"another CA":       {conf: "TLS_CACERT " + other.CAFile, fault: "certificate"},
		"another name":     {conf: "TLS_CACERT " + s.CAFile, host: "localhost", fault: "certificate"},
		"file":             {conf: "# TLS_REQCERT x\r\n tls_cacert\t" + s.CAFile + " \r\n"},
		"directory":        {conf: "TLS_CACERTDIR " + filepath.Dir(s.CAFile)},
		"LDAPTLS_CACERT":   {conf: "TLS_CACERT " + other.CAFile, variable: "LDAPTLS_CACERT"},
		"SSL_CERT_FILE":    {variable: "SSL_CERT_FILE"},
		"switched off":     {conf: "TLS_REQCERT never"},
		"try":              {conf: "TLS_REQCERT try", fault: "certificate"},
		"unknown level":    {conf: "TLS_REQCERT nevr", fault: "TLS_REQCERT"},
		"missing CA":       {conf: "TLS_CACERT " + s.CAFile + ".gone", fault: ".gone"},
		"revocation lists": {conf: "TLS_CRLCHECK all", variable: "LDAPTLS_CACERT", fault: "TLS_CRLCHECK"},
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t, c.conf)
			if c.variable != "" {
				t.Setenv(c.variable, s.CAFile)
			}
			for _, options := range []string{at(s.Port) + " ldaptls=1", at(s.TLSPort) + " ldapscheme=ldaps"} {
				if c.host != "" {
					options += " ldapserver=" + c.host
				}
				err := open(t, options+simple).Check(t.Context(), "ann", "ann-secret")
				if c.fault != "" {
					wantFault(t, err, c.fault)
				} else if err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestTheNextServerIsTriedWhenOneFailsOrIsSilent(t *testing.T) {
	s := start(t)
	isolate(t, "TLS_CACERT "+s.CAFile)
	rude := impostor(t, func(net.Conn) {})
	silent := impostor(t, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
	d := open(t, fmt.Sprintf(`ldapserver="%s %s %s" ldapport=%d ldaptls=1`, rude, silent, ldaptest.Host, s.Port)+simple)
	ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
	defer cancel()
	if err := d.Check(ctx, "ann", "ann-secret"); err != nil {
		t.Fatal(err)
	}
}

func TestACheckEndsWithItsContext(t *testing.T) {
	isolate(t, "")
	for _, mode := range []string{simple, search, simple + " ldaptls=1", simple + " ldapscheme=ldaps"} {
		ctx, cancel := context.WithCancel(t.Context())
		hungUp := make(chan struct{})
		address := impostor(t, func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 1))
			cancel()
			_, _ = io.Copy(io.Discard, conn)
			close(hungUp)
		})
		if err := open(t, "ldapserver="+address+mode).Check(ctx, "ann", "ann-secret"); !errors.Is(err, context.Canceled) {
			t.Fatalf("%s: got %v, want the context's error", mode, err)
		}
		<-hungUp
	}
}

func TestAServerThatSendsTooMuchIsCutOff(t *testing.T) {
	sent := make(chan error, 1)
	address := impostor(t, func(conn net.Conn) {
		gigabyteString := []byte{0x04, 0x84, 0x40, 0, 0, 0}
		_, err := conn.Write(append(gigabyteString, make([]byte, 64<<20)...))
		sent <- err
	})
	wantFault(t, open(t, "ldapserver="+address+simple).Check(t.Context(), "ann", "ann-secret"), "LDAP bind")
	if <-sent == nil {
		t.Error("all 64 MiB were read")
	}
}

func TestBadOptionsAreRefusedWithTheirCause(t *testing.T) {
	const server = "ldapserver=localhost"
	for options, cause := range map[string]string{
		search:                                "needs ldapserver",
		server:                                "needs ldapbasedn",
		server + simple + search:              "cannot be used with ldapprefix",
		server + simple + " ldaptls=true":     "use 1 or 0",
		server + simple + " ldapport=70000":   "port",
		server + simple + " ldapscheme=https": "scheme",
		server + search + " ldapsearchfilter=(uid=$username":              "malformed",
		server + search + " ldapsearchfilter=a=b ldapsearchattribute=uid": "cannot be used with ldapsearchfilter",
		"ldapserver=ldap://localhost" + simple:                            "host names",
		"ldapurl=localhost/dc=a":                                          "expected ldap",
		"ldapurl=ldap://ann:ann-secret@localhost/dc=a":                    "expected ldap",
		"ldapurl=ldap://localhost/dc=a?uid?deep":                          "scope",
		"ldapurl=ldap://localhost/dc=a ldapscheme=ldaps":                  "contradicts ldapscheme",
	} {
		_, err := parse(t, options)
		wantFault(t, err, cause)
	}
}
