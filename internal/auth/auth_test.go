package auth

import (
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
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

func authenticator(method config.AuthType, passwords map[string]string) *Authenticator {
	return New(&config.Config{Settings: config.Settings{AuthType: method}, Passwords: passwords})
}

// converse runs Login for ann against client, and ends the login as the pooler would.
func converse(a *Authenticator, client func(net.Conn)) (Credential, error) {
	ours, theirs := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer theirs.Close()
		client(theirs)
	}()
	defer func() { _ = ours.Close(); <-done }()
	h := proto.NewHandshake(ours)
	startup, err := h.ReadStartup()
	if err != nil {
		return Credential{}, err
	}
	credential, err := a.Login(h, startup.User)
	if err != nil {
		return Credential{}, err
	}
	h.Queue(&pgproto3.AuthenticationOk{}, &pgproto3.ReadyForQuery{TxStatus: 'I'})
	return credential, h.Flush()
}

func logIn(t *testing.T, a *Authenticator, password string) (Credential, error) {
	t.Helper()
	cfg, err := pgconn.ParseConfig("host=127.0.0.1 user=ann sslmode=disable")
	if err != nil {
		t.Fatal(err)
	}
	cfg.Password = password
	var driverErr error
	credential, err := converse(a, func(conn net.Conn) {
		cfg.DialFunc = func(context.Context, string, string) (net.Conn, error) { return conn, nil }
		_, driverErr = pgconn.ConnectConfig(t.Context(), cfg)
	})
	if err == nil && driverErr != nil {
		t.Fatalf("we accepted the login, and the driver did not: %v", driverErr)
	}
	return credential, err
}

// replies sends messages one at a time, and returns the last request that it was sent.
func replies(a *Authenticator, messages ...pgproto3.Message) (request []byte, err error) {
	_, err = converse(a, func(conn net.Conn) {
		h := proto.NewHandshake(conn)
		startup := &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "ann"}}
		for _, message := range append([]pgproto3.Message{startup}, messages...) {
			h.Queue(message)
			if h.Flush() == nil {
				_, request, _ = h.Read(maxResponse)
			}
		}
	})
	return request, err
}

func TestOnlyTheRightPasswordLogsIn(t *testing.T) {
	hash := "md5" + md5Hex("pencilann")
	for _, method := range []config.AuthType{config.AuthMD5, config.AuthSCRAM} {
		for _, stored := range []string{"pencil", hash, pencilVerifier} {
			a := authenticator(method, map[string]string{"ann": stored})
			for _, password := range []string{"pen", "pencil", "", hash, pencilVerifier, "pencil"} {
				want := password == "pencil" && (stored != hash || method == config.AuthMD5)
				if _, err := logIn(t, a, password); (err == nil) != want {
					t.Errorf("%v, stored %q, given %q: got %v", method, stored, password, err)
				}
			}
		}
	}
}

func TestRefusalsDifferOnlyInTheLog(t *testing.T) {
	want := proto.Fatalf(proto.InvalidPassword, `password authentication failed for user "ann"`)
	for _, method := range []config.AuthType{config.AuthMD5, config.AuthSCRAM} {
		for reason, passwords := range map[string]map[string]string{
			"wrong":            {"ann": "pencil"},
			"not in auth_file": {"bob": "pencil"},
			"empty":            {"ann": ""},
			"md5 hash":         {"ann": "md5" + md5Hex("pencilann")},
			"malformed":        {"ann": pencilVerifier[:60]},
		} {
			_, err := logIn(t, authenticator(method, passwords), "")
			refusal, ok := errors.AsType[*Refusal](err)
			if !ok || !reflect.DeepEqual(refusal.Reply, want) || !strings.Contains(refusal.Reason, reason) {
				t.Errorf("%v, %s: got %v", method, reason, err)
			}
		}
	}
}

func TestTrustNeedsTheUserListed(t *testing.T) {
	if _, err := logIn(t, authenticator(config.AuthTrust, map[string]string{"ann": ""}), ""); err != nil {
		t.Error(err)
	}
	_, err := logIn(t, authenticator(config.AuthTrust, nil), "")
	if reply, ok := errors.AsType[*proto.Error](err); !ok || reply.Code != proto.InvalidAuthorization {
		t.Errorf("got %v", err)
	}
}

func TestUnknownUsersAreChallengedLikeKnownOnes(t *testing.T) {
	for stored, want := range map[string]byte{"pencil": pgproto3.AuthTypeMD5Password, pencilVerifier: pgproto3.AuthTypeSASL} {
		if request, _ := replies(authenticator(config.AuthMD5, map[string]string{"bob": stored})); request[3] != want {
			t.Errorf("beside %q: asked %q", stored, request)
		}
	}
	salting := func(passwords map[string]string) string {
		request, _ := replies(authenticator(config.AuthSCRAM, passwords),
			&pgproto3.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256"}, &pgproto3.SASLResponse{Data: []byte("n,,n=,r=x")})
		_, salting, _ := strings.Cut(string(request), ",s=")
		return salting
	}
	if known, unknown := salting(map[string]string{"ann": "pencil"}), salting(nil); known == "" || known != unknown {
		t.Errorf("known %q, unknown %q", known, unknown)
	}
}

func TestMalformedResponsesAreProtocolViolations(t *testing.T) {
	for _, response := range []pgproto3.Message{
		&pgproto3.Query{String: "select 1"},
		&pgproto3.PasswordMessage{Password: "pencil"},
		&pgproto3.PasswordMessage{Password: strings.Repeat("x", maxResponse)},
		&pgproto3.SASLInitialResponse{AuthMechanism: "PLAIN", Data: []byte("n,,n=,r=x")},
		&pgproto3.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256", Data: []byte("x")},
	} {
		_, err := replies(authenticator(config.AuthSCRAM, map[string]string{"ann": "pencil"}), response)
		if reply, ok := errors.AsType[*proto.Error](err); !ok || reply.Code != proto.ProtocolViolation {
			t.Errorf("%T: got %v", response, err)
		}
	}
}

func TestALoginLeavesItsStretchedPasswordForTheNext(t *testing.T) {
	a := authenticator(config.AuthSCRAM, map[string]string{"ann": "pencil"})
	if _, err := logIn(t, a, "pencil"); err != nil {
		t.Fatal(err)
	}
	if _, cached, err := a.Stored("ann").secret.keys(t.Context(), madeUpSalting("ann")); err != nil || !cached {
		t.Errorf("cached %t, %v", cached, err)
	}
}

func TestAClientKeyIsKeptOnlyForItsVerifier(t *testing.T) {
	earlier, err := logIn(t, authenticator(config.AuthSCRAM, map[string]string{"ann": pencilVerifier}), "pencil")
	if err != nil {
		t.Fatal(err)
	}
	if Password("ann", pencilVerifier).Or(earlier).keys == nil {
		t.Error("the key was lost")
	}
	for i, changed := range []Credential{{}, Password("ann", "pencil"), Password("ann", strings.Replace(pencilVerifier, "WG5", "XG5", 1))} {
		if changed.Or(earlier).keys != nil {
			t.Errorf("credential %d took another's key", i)
		}
	}
}

func TestCredentialsPrintNoSecret(t *testing.T) {
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x"} {
		if got := fmt.Sprintf(verb, Password("ann", "pencil")); got != "[credential]" {
			t.Errorf("%s printed %s", verb, got)
		}
	}
}
