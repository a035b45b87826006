// Package ldaptest starts throwaway OpenLDAP servers for tests.
//
// A server listens on loopback only, and ends with the test or its process. Having no slapd fails the test.
package ldaptest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-ldap/ldap/v3"

	"pooler/internal/testlab/pgtest"
)

// The directory's layout. A user is uid=NAME under PeopleDN, with the mail address NAME@example.org.
// Anyone may search by uid, but only the reader by mail.
const (
	Host           = "127.0.0.1"
	BaseDN         = "dc=example,dc=org"
	PeopleDN       = "cn=people," + BaseDN
	ReaderDN       = "cn=reader," + BaseDN
	ReaderPassword = "reader-secret"
)

// configuration has its own schema, because each system keeps the standard ones somewhere else.
const configuration = `
attributetype ( 0.9.2342.19200300.100.1.25 NAME 'dc' SUP name )
attributetype ( 0.9.2342.19200300.100.1.3 NAME 'mail' SUP name )
objectclass ( 2.999.1 NAME 'item' SUP top STRUCTURAL MAY ( dc $ cn $ uid $ mail $ userPassword ) )
TLSCertificateFile "%[1]s/cert.pem"
TLSCertificateKeyFile "%[1]s/key.pem"
# As Active Directory does, take a name without a password for an anonymous login.
allow bind_anon_dn
database ldif
directory "%[1]s"
suffix "` + BaseDN + `"
rootdn "` + ReaderDN + `"
rootpw ` + ReaderPassword + `
access to attrs=userPassword by anonymous auth
access to attrs=mail by * none
access to * by * read
`

// supervisor ends its command when its input closes, which happens even if the test is killed.
const supervisor = `"$@" & read -r _; kill $!; wait`

// Server is a running slapd.
type Server struct {
	Port    int    // ldap, with StartTLS on offer
	TLSPort int    // ldaps
	CAFile  string // verifies the server as Host, and under no other name
}

// Start returns a server that knows the given users and their passwords.
func Start(t testing.TB, passwords map[string]string) *Server {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("starting slapd: %v", err)
		}
	}
	program, err := Program()
	check(err)
	dir := t.TempDir()
	s := &Server{CAFile: filepath.Join(dir, "cert.pem")}
	for s.Port == s.TLSPort {
		s.Port, err = pgtest.FreePort()
		check(err)
		s.TLSPort, err = pgtest.FreePort()
		check(err)
	}
	check(writeCertificate(s.CAFile, filepath.Join(dir, "key.pem")))
	conf := filepath.Join(dir, "slapd.conf")
	check(os.WriteFile(conf, fmt.Appendf(nil, configuration, dir), 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	check(err)
	defer log.Close()

	// -d keeps slapd in the foreground, and "none" still prints errors.
	cmd := exec.CommandContext(context.Background(), "/bin/sh", "-c", supervisor, "ldaptest",
		program, "-d", "none", "-f", conf, "-h", fmt.Sprintf("%s ldaps://%s:%d", s.URL(), Host, s.TLSPort))
	cmd.Stderr = log
	cleanupInput, err := cmd.StdinPipe()
	check(err)
	check(cmd.Start())
	t.Cleanup(func() {
		_ = cleanupInput.Close()
		_ = cmd.Wait() // the log says more than the exit status
		if text, err := os.ReadFile(log.Name()); err == nil && t.Failed() {
			t.Logf("slapd's log:\n%s", text)
		}
	})
	check(s.fill(passwords))
	return s
}

// URL returns the server's unencrypted address, as ldap://host:port.
func (s *Server) URL() string { return fmt.Sprintf("ldap://%s:%d", Host, s.Port) }

func (s *Server) fill(passwords map[string]string) error {
	const hangTimeout = 30 * time.Second
	conn, err := ldap.DialURL(s.URL())
	for deadline := time.Now().Add(hangTimeout); err != nil && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
		conn, err = ldap.DialURL(s.URL())
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	conn.SetTimeout(hangTimeout)
	if err := conn.Bind(ReaderDN, ReaderPassword); err != nil {
		return err
	}
	entries := []*ldap.AddRequest{{DN: BaseDN}, {DN: PeopleDN}}
	for user, password := range passwords {
		entry := ldap.NewAddRequest("uid="+ldap.EscapeDN(user)+","+PeopleDN, nil)
		entry.Attribute("mail", []string{user + "@example.org"})
		entry.Attribute("userPassword", []string{password})
		entries = append(entries, entry)
	}
	for _, entry := range entries {
		entry.Attribute("objectClass", []string{"item"})
		if err := conn.Add(entry); err != nil {
			return fmt.Errorf("adding %s: %w", entry.DN, err)
		}
	}
	return nil
}
