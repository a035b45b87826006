package auth

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/config"
	"pooler/internal/proto"
)

func passwordMethods() []config.AuthType {
	return []config.AuthType{config.AuthPlain, config.AuthMD5, config.AuthSCRAM}
}

func TestOnlyTheRightPasswordLogsIn(t *testing.T) {
	for _, method := range passwordMethods() {
		for _, stored := range []string{"pencil", pencilHash(), pencilVerifier} {
			ann := passwords{"ann": stored}
			for _, fx := range []*fixture{fixtureFor(t, method, ann), fixtureFor(t, method, nil).lookingUp(ann)} {
				for _, password := range []string{"pen", "pencil", "", pencilHash(), pencilVerifier, "pencil"} {
					want := password == "pencil" && (stored != pencilHash() || method != config.AuthSCRAM)
					if _, err := fx.logIn(password); (err == nil) != want {
						t.Errorf("%v, stored %q, given %q: got %v", method, stored, password, err)
					}
				}
			}
		}
	}
}

func TestRefusalsDifferOnlyInTheLog(t *testing.T) {
	for _, method := range passwordMethods() {
		for reason, fx := range map[string]*fixture{
			"wrong":             fixtureFor(t, method, passwords{"ann": "pencil"}),
			"is wrong":          fixtureFor(t, method, passwords{"ann": pencilVerifier}),
			"not in auth_file":  fixtureFor(t, method, passwords{"bob": "pencil"}),
			"empty":             fixtureFor(t, method, passwords{"ann": ""}),
			"md5 hash":          fixtureFor(t, method, passwords{"ann": pencilHash()}),
			"malformed":         fixtureFor(t, method, passwords{"ann": pencilVerifier[:60]}),
			"nor auth_query":    fixtureFor(t, method, nil).lookingUp(nil),
			"expired":           fixtureFor(t, method, nil).lookingUp(passwords{"ann": ""}),
			"password is wrong": fixtureFor(t, method, nil).lookingUp(passwords{"ann": pencilVerifier}),
		} {
			want := proto.Fatalf(proto.InvalidPassword, `password authentication failed for user "ann"`)
			if method == config.AuthSCRAM {
				want.Detail = "SASL authentication failed."
			}
			for _, password := range []string{"", "pen"} {
				fx.stretches = 0
				_, err := fx.logIn(password)
				expect(t, method.String(), err, reason)
				if !reflect.DeepEqual(replyOf(err), want) || method != config.AuthMD5 && fx.stretches != 1 {
					t.Errorf("%v, %s: stretched %d times and replied %v", method, reason, fx.stretches, replyOf(err))
				}
			}
		}
	}
}

func TestTrustNeedsAKnownUserAndAnyDoesNot(t *testing.T) {
	fixtureFor(t, config.AuthTrust, passwords{"ann": ""}).mustLogIn("")
	if fixtureFor(t, config.AuthTrust, nil).lookingUp(passwords{"ann": "pencil"}).mustLogIn("").Empty() {
		t.Error("the looked-up secret was lost")
	}
	_, err := fixtureFor(t, config.AuthTrust, nil).logIn("")
	expect(t, "trust", err, `"trust" authentication failed`)

	fx := fixtureFor(t, config.AuthAny, nil)
	fx.Lookup = brokenLookup
	fx.mustLogIn("")
}

func brokenLookup(context.Context, string) (string, bool, error) {
	return "", false, proto.Errorf(proto.InsufficientPrivilege, "permission denied for table pg_authid")
}

func TestAFailedLookupEndsTheLoginAndTellsOnlyTheLog(t *testing.T) {
	fx := fixtureFor(t, config.AuthSCRAM, passwords{"bob": "pencil"})
	fx.Lookup = brokenLookup
	request, err := fx.replies()
	expect(t, "ann", err, "pg_authid")
	if reply := replyOf(err); request != nil || reply.Message != `could not look up user "ann"` {
		t.Errorf("asked %q, replied %v", request, reply)
	}
	fx.User = "bob"
	fx.mustLogIn("pencil")
}

func TestALookupsSummaryReachesTheClientWithoutItsCause(t *testing.T) {
	fx := fixtureFor(t, config.AuthSCRAM, nil)
	fx.Lookup = func(ctx context.Context, user string) (string, bool, error) {
		_, _, cause := brokenLookup(ctx, user)
		return "", false, LookupError{Code: proto.CannotConnectNow, Summary: "closed", Cause: cause}
	}
	_, err := fx.replies()
	expect(t, "ann", err, "pg_authid")
	if reply := replyOf(err); reply.Code != proto.CannotConnectNow || reply.Message != `closed: could not look up user "ann"` {
		t.Errorf("replied %s %v", reply.Code, reply)
	}
}

func TestUnknownUsersAreChallengedLikeKnownOnes(t *testing.T) {
	for stored, want := range map[string]byte{pencilHash(): pgproto3.AuthTypeMD5Password, pencilVerifier: pgproto3.AuthTypeSASL} {
		bob := passwords{"bob": stored}
		for _, fx := range []*fixture{fixtureFor(t, config.AuthMD5, bob), fixtureFor(t, config.AuthMD5, passwords{"lookup": "x"}).lookingUp(bob)} {
			for _, fx.User = range []string{"bob", "ann"} {
				if request, _ := fx.replies(); request[3] != want {
					t.Errorf("beside %q, %s was asked %q", stored, fx.User, request)
				}
			}
		}
	}
}

func TestMadeUpSaltsOutliveAReloadAndWithAKeyARestart(t *testing.T) {
	key := "-----BEGIN PRIVATE KEY-----\nsome\n-----END PRIVATE KEY-----\n"
	for text, lasts := range map[string]bool{key: true, "": false} {
		settings := config.Settings{AuthType: config.AuthSCRAM, ScramIterations: 5000, ClientTLS: config.TLS{KeyFile: write(t, text)}}
		fx := newFixture(t, settings, nil)
		unknown := fx.salting()
		if restarted := newFixture(t, settings, nil).salting(); (restarted == unknown) != lasts {
			t.Errorf("key %q: %q became %q", text, unknown, restarted)
		}
		fx.cfg.Passwords, fx.cfg.ClientTLS.KeyFile = passwords{"ann": "pencil"}, write(t, key+"\n")
		fx.load(fx.keyring)
		if known := fx.salting(); known != unknown || !strings.HasSuffix(known, ",i=5000") {
			t.Errorf("known %q, unknown %q", known, unknown)
		}
		fx.mustLogIn("pencil")
		fx.User = "bob"
		if fx.salting() == unknown {
			t.Error("two users share a salt")
		}
	}
}

func TestMalformedResponsesAreProtocolViolations(t *testing.T) {
	for method, responses := range map[config.AuthType][]pgproto3.Message{
		config.AuthSCRAM: {
			&pgproto3.Query{String: "select 1"},
			&pgproto3.PasswordMessage{Password: "pencil"},
			&pgproto3.SASLInitialResponse{AuthMechanism: "PLAIN", Data: []byte("n,,n=,r=x")},
			&pgproto3.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256-PLUS", Data: []byte("p=tls-server-end-point,,n=,r=x")},
			&pgproto3.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256", Data: []byte("x")},
		},
		config.AuthPlain: {
			&pgproto3.PasswordMessage{Password: strings.Repeat("x", maxToken+1)},
			&pgproto3.PasswordMessage{Password: "pencil\x00"},
			&pgproto3.SASLResponse{Data: []byte("pencil")},
		},
	} {
		for i, response := range responses {
			_, err := fixtureFor(t, method, passwords{"ann": "pencil"}).replies(response)
			if reply := replyOf(err); reply == nil || reply.Code != proto.ProtocolViolation {
				t.Errorf("%v, response %d: got %v", method, i, err)
			}
		}
	}
}

func TestA64KiBTokenPasses(t *testing.T) {
	token := strings.Repeat("x", 64<<10)
	for _, method := range passwordMethods() {
		fixtureFor(t, method, passwords{"ann": token}).mustLogIn(token)
	}
}

func TestARepeatLoginStretchesNothingEvenAfterAReload(t *testing.T) {
	for _, method := range passwordMethods() {
		for _, stored := range []string{"pencil", pencilVerifier} {
			ann := passwords{"ann": stored}
			for _, fx := range []*fixture{fixtureFor(t, method, ann), fixtureFor(t, method, nil).lookingUp(ann)} {
				fx.mustLogIn("pencil")
				fx.load(fx.keyring)
				fx.stretches = 0
				fx.mustLogIn("pencil")
				if fx.stretches != 0 {
					t.Errorf("%v, stored %q: stretched again", method, stored)
				}
			}
		}
	}
}

func TestNothingPrintsASecret(t *testing.T) {
	fx := fixtureFor(t, config.AuthSCRAM, passwords{"ann": "pencil"})
	for want, value := range map[string]any{
		"[credential]": fx.mustLogIn("pencil"), "[keyring]": fx.keyring, "[authenticator]": fx.Authenticator,
		"[password source]": NewSource("ann", config.SecretSource{Command: []string{"echo", "pencil"}}),
	} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x"} {
			if got := fmt.Sprintf(verb, value); got != want {
				t.Errorf("%s printed %s", verb, got)
			}
		}
	}
}

func BenchmarkRepeatSCRAMLogin(b *testing.B) {
	fx, credential := fixtureFor(b, config.AuthSCRAM, passwords{"ann": "pencil"}), Password("ann", "pencil")
	b.ReportAllocs()
	for b.Loop() { // both ends of the exchange
		must(b, fx.answer(credential.Responder("ann", Channel{})))
	}
}
