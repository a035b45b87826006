package auth

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/config"
	"pooler/internal/proto"
)

// pencilVerifier is for the password and salt of RFC 7677's example.
const pencilVerifier = "SCRAM-SHA-256$4096:W22ZaJ0SNY7soEsUEjb6gQ==$" +
	"WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=:wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU="

type passwords = map[string]string

func pencilHash() string { return "md5" + md5Hex("pencilann") }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

// fixture is an authenticator, and the request with which the user ann comes to it.
type fixture struct {
	*Authenticator
	Request
	t         testing.TB
	cfg       *config.Config
	stretches int
}

func newFixture(t testing.TB, settings config.Settings, listed passwords) *fixture {
	t.Helper()
	fx := &fixture{t: t, cfg: &config.Config{Settings: settings, Passwords: listed}}
	fx.Request = Request{User: "ann", Database: "app", Pace: func() { fx.stretches++ }}
	fx.load(NewKeyring())
	return fx
}

func fixtureFor(t testing.TB, method config.AuthType, listed passwords) *fixture {
	t.Helper()
	return newFixture(t, config.Settings{AuthType: method}, listed)
}

func (fx *fixture) load(keyring *Keyring) {
	fx.t.Helper()
	var err error
	fx.Authenticator, err = New(fx.cfg, keyring)
	must(fx.t, err)
}

func (fx *fixture) lookingUp(found passwords) *fixture {
	fx.Lookup = func(_ context.Context, user string) (string, bool, error) {
		text, ok := found[user]
		return text, ok, nil
	}
	return fx
}

// converse runs Login against client, and ends the login as the pooler would.
func (fx *fixture) converse(client func(net.Conn)) (Credential, error) {
	ours, theirs := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer theirs.Close()
		client(theirs)
	}()
	defer func() { _ = ours.Close(); <-done }()
	fx.Handshake = proto.NewHandshake(ours)
	if _, err := fx.Handshake.ReadStartup(); err != nil {
		return Credential{}, err
	}
	credential, err := fx.Login(fx.t.Context(), fx.Request)
	if err != nil {
		return Credential{}, err
	}
	fx.Handshake.Queue(&pgproto3.AuthenticationOk{}, &pgproto3.ReadyForQuery{TxStatus: 'I'})
	return credential, fx.Handshake.Flush()
}

// logIn has a real driver give the password.
func (fx *fixture) logIn(password string) (Credential, error) {
	fx.t.Helper()
	cfg, err := pgconn.ParseConfig("host=127.0.0.1 sslmode=disable")
	must(fx.t, err)
	cfg.User, cfg.Password = fx.User, password
	var driverErr error
	credential, err := fx.converse(func(conn net.Conn) {
		cfg.DialFunc = func(context.Context, string, string) (net.Conn, error) { return conn, nil }
		_, driverErr = pgconn.ConnectConfig(fx.t.Context(), cfg)
	})
	if err == nil && driverErr != nil {
		fx.t.Fatalf("we accepted the login, and the driver did not: %v", driverErr)
	}
	return credential, err
}

func (fx *fixture) mustLogIn(password string) Credential {
	fx.t.Helper()
	credential, err := fx.logIn(password)
	must(fx.t, err)
	return credential
}

func startup() pgproto3.Message {
	return &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "ann"}}
}

// replies sends messages one at a time, and returns the last request that it was sent.
func (fx *fixture) replies(messages ...pgproto3.Message) (request []byte, err error) {
	_, err = fx.converse(func(conn net.Conn) {
		h := proto.NewHandshake(conn)
		for _, message := range append([]pgproto3.Message{startup()}, messages...) {
			h.Queue(message)
			if h.Flush() == nil {
				_, request, _ = h.Read(maxResponse)
			}
		}
	})
	return request, err
}

// salting returns the salt and iteration count that a client is told.
func (fx *fixture) salting() string {
	request, _ := fx.replies(&pgproto3.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256"}, &pgproto3.SASLResponse{Data: []byte("n,,n=,r=x")})
	_, salting, _ := strings.Cut(string(request), ",s=")
	return salting
}

// answer lets the fixture play the server for a responder. The responder's own error comes first.
func (fx *fixture) answer(r *Responder) error {
	var responderErr error
	_, err := fx.converse(func(conn net.Conn) {
		h := proto.NewHandshake(conn)
		for response := startup(); responderErr == nil && !r.Accepted(); {
			if response != nil {
				h.Queue(response)
			}
			_ = h.Flush() // the read fails too
			_, body, err := h.Read(maxResponse)
			if err != nil {
				return
			}
			response, responderErr = r.Respond(fx.t.Context(), body)
		}
	})
	if responderErr != nil {
		return responderErr
	}
	return err
}

// expect checks that err has the text, or that there is none if the text is empty.
func expect(t testing.TB, label string, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("%s: got %v, want %q", label, err, text)
	}
}

func replyOf(err error) *proto.Error {
	reply, _ := errors.AsType[*proto.Error](err)
	return reply
}
