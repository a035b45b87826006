package backend

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/testlab/pgtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dial(t *testing.T, target Target) *Conn {
	t.Helper()
	c, err := Dial(t.Context(), target)
	must(t, err)
	t.Cleanup(func() { _ = c.Net.Close() })
	return c
}

// outcome is the SQLSTATE with which Dial fails, or "ok".
func outcome(ctx context.Context, target Target) string {
	c, err := Dial(ctx, target)
	if err == nil {
		_ = c.Net.Close()
		return "ok"
	}
	return verdict(err)
}

func verdict(err error) string {
	code := "network"
	if refusal, ok := errors.AsType[*proto.Error](err); ok {
		code = refusal.Code
	}
	if Temporary(err) {
		return code + " temporary"
	}
	return code
}

// query returns the body of the first message of the given kind that sql brings.
func query(t *testing.T, c *Conn, sql string, until byte) []byte {
	t.Helper()
	h := proto.NewExactHandshake(c.Net)
	if sql != "" {
		h.Queue(&pgproto3.Query{String: sql})
		must(t, h.Flush())
	}
	for {
		kind, body, err := h.Read(maxLoginMessage)
		must(t, err)
		if kind == until {
			return body
		}
		if kind == 'E' {
			t.Fatal(proto.DecodeError(body))
		}
	}
}

// realServer has users named after the method that it asks of them, with the password "pencil".
type realServer struct{ *pgtest.Server }

func (s realServer) target(user string, credential auth.Credential) Target {
	return Target{Host: s.Host, Port: s.Port, Database: "postgres", User: user, Credential: credential}
}

func (s realServer) admin() Target { return s.target("postgres", auth.Credential{}) }

func (s realServer) stored(t *testing.T, user string) string {
	t.Helper()
	var row pgproto3.DataRow
	must(t, row.Decode(query(t, dial(t, s.admin()), "select rolpassword from pg_authid where rolname = '"+user+"'", 'D')))
	return string(row.Values[0])
}

func TestAgainstPostgreSQL(t *testing.T) {
	server, err := pgtest.Start(pgtest.Options{HBA: `host all postgres,capped all trust
host all clear all password
host all hashed all md5
host all scram all scram-sha-256
`})
	must(t, err)
	t.Cleanup(server.Stop)
	must(t, server.Exec("postgres", `create user capped connection limit 0;
		set password_encryption = 'scram-sha-256'; create user scram password 'pencil'; create user clear password 'pencil';
		set password_encryption = 'md5'; create user hashed password 'pencil'`))
	s := realServer{server}
	t.Run("each method works with the secrets that can serve it", s.testSecrets)
	t.Run("a client's key opens the server until the password is set again", s.testClientKey)
	t.Run("passwords are normalised as the server does it", s.testNormalisation)
	t.Run("settings reach the server and never change the login", s.testSettings)
	t.Run("a cancel ends the running query", s.testCancel)
	t.Run("a query returns text, and survives its own errors", s.testQuery)
	t.Run("a query that cannot finish closes the connection", s.testQueryFailures)
	t.Run("close returns once the server has let go", s.testClose)
	t.Run("a server without TLS serves only the modes that allow it", s.testWithoutTLS)
	t.Run("only passing failures are temporary", s.testTemporary)
}

func (s realServer) testSecrets(t *testing.T) {
	secrets := []string{"pencil", s.stored(t, "hashed"), s.stored(t, "scram"), "pen", ""}
	for user, works := range map[string][]string{"clear": secrets[:1], "hashed": secrets[:2], "scram": secrets[:1]} {
		for _, secret := range secrets {
			want := proto.InvalidPassword
			if slices.Contains(works, secret) {
				want = "ok"
			}
			if got := outcome(t.Context(), s.target(user, auth.Password(user, secret))); got != want {
				t.Errorf("%s with %q: got %s, want %s", user, secret, got, want)
			}
		}
	}
}

func (s realServer) testClientKey(t *testing.T) {
	cfg := &config.Config{Settings: config.Settings{AuthType: config.AuthSCRAM}, Passwords: map[string]string{"scram": s.stored(t, "scram")}}
	authenticator, err := auth.New(cfg, auth.NewKeyring())
	must(t, err)
	credentials := make(chan auth.Credential, 1)
	front := fakeServer(t, func(h *proto.Handshake) {
		credential, err := authenticator.Login(t.Context(), auth.Request{Handshake: h, User: "scram"})
		credentials <- credential
		if err == nil {
			h.Queue(&pgproto3.AuthenticationOk{}, &pgproto3.ReadyForQuery{TxStatus: 'I'})
		}
	})
	client, err := pgconn.Connect(t.Context(), fmt.Sprintf("host=%s port=%d user=scram password=pencil sslmode=disable", front.Host, front.Port))
	must(t, err)
	defer client.Close(t.Context())

	target := s.target("scram", authenticator.Stored("scram").Or(<-credentials))
	dial(t, target)
	must(t, s.Exec("postgres", "alter user scram password 'pencil'"))
	if _, err := Dial(t.Context(), target); err == nil || !strings.Contains(err.Error(), "is not the server's") {
		t.Errorf("got %v", err)
	}
}

func (s realServer) testNormalisation(t *testing.T) {
	for _, password := range []string{
		"I\u00adX", "\u2168", "a\u00a0b", "a\u200bb", "a\u1806b", "\u00ad", "e\u0301", "\u2168\u0007", "\u06271", "\u2168\U0001f600",
		"a\u0340", "\u2168\u1d2c", "\u05d0\u2122\u05d0", "\ufb1d",
	} {
		must(t, s.Exec("postgres", "alter user scram password '"+password+"'"))
		if got := outcome(t.Context(), s.target("scram", auth.Password("scram", password))); got != "ok" {
			t.Errorf("%+q: got %s", password, got)
		}
	}
}

func (s realServer) testSettings(t *testing.T) {
	target := s.admin()
	target.Settings = []proto.Setting{{Name: "Application_Name", Value: "first"}, {Name: "application_name", Value: "it's last"}}
	if c := dial(t, target); !slices.Contains(c.Parameters, target.Settings[1]) {
		t.Errorf("got %v", c.Parameters)
	}
	for setting, want := range map[proto.Setting]string{
		{Name: "user", Value: "capped"}:                        undefinedObject,
		{Name: "replication", Value: "on"}:                     undefinedObject,
		{Name: "application_name", Value: "\x00user\x00scram"}: proto.InvalidParameterValue,
	} {
		target.Settings = []proto.Setting{setting}
		if got := outcome(t.Context(), target); got != want {
			t.Errorf("%q: got %s, want %s", setting, got, want)
		}
	}
}

func (s realServer) testCancel(t *testing.T) {
	for _, host := range []string{s.Host, s.SocketDir} {
		if host == "" { // a server in a container has no socket here
			continue
		}
		target := s.admin()
		target.Host, target.KeepAlive = host, net.KeepAliveConfig{Enable: true}
		c := dial(t, target)
		cancelAQuery(t, c)
	}
}

func cancelAQuery(t *testing.T, c *Conn) {
	t.Helper()
	query(t, c, "do $$ begin raise notice 'running'; perform pg_sleep(60); end $$", 'N')
	must(t, c.Cancel(t.Context()))
	if got := proto.DecodeError(query(t, c, "", 'E')); got.Code != proto.QueryCanceled {
		t.Errorf("got %v", got)
	}
}

func (s realServer) testTemporary(t *testing.T) {
	missing := s.admin()
	missing.Database = "missing"
	for want, target := range map[string]Target{
		"3D000": missing, "28000": s.target("stranger", auth.Credential{}),
		"28P01": s.target("scram", auth.Credential{}), "53300 temporary": s.target("capped", auth.Credential{}),
	} {
		if got := outcome(t.Context(), target); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	must(t, s.Halt())
	if got := outcome(t.Context(), s.admin()); got != "network temporary" {
		t.Errorf("halted: got %s", got)
	}
}
