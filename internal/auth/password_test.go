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
			for _, d := range []*door{doorFor(t, method, ann), doorFor(t, method, nil).lookingUp(ann)} {
				for _, password := range []string{"pen", "pencil", "", pencilHash(), pencilVerifier, "pencil"} {
					want := password == "pencil" && (stored != pencilHash() || method != config.AuthSCRAM)
					if _, err := d.logIn(password); (err == nil) != want {
						t.Errorf("%v, stored %q, given %q: got %v", method, stored, password, err)
					}
				}
			}
		}
	}
}

func TestRefusalsDifferOnlyInTheLog(t *testing.T) {
	for _, method := range passwordMethods() {
		for reason, d := range map[string]*door{
			"wrong":             doorFor(t, method, passwords{"ann": "pencil"}),
			"is wrong":          doorFor(t, method, passwords{"ann": pencilVerifier}),
			"not in auth_file":  doorFor(t, method, passwords{"bob": "pencil"}),
			"empty":             doorFor(t, method, passwords{"ann": ""}),
			"md5 hash":          doorFor(t, method, passwords{"ann": pencilHash()}),
			"malformed":         doorFor(t, method, passwords{"ann": pencilVerifier[:60]}),
			"nor auth_query":    doorFor(t, method, nil).lookingUp(nil),
			"expired":           doorFor(t, method, nil).lookingUp(passwords{"ann": ""}),
			"password is wrong": doorFor(t, method, nil).lookingUp(passwords{"ann": pencilVerifier}),
		} {
			want := proto.Fatalf(proto.InvalidPassword, `password authentication failed for user "ann"`)
			if method == config.AuthSCRAM {
				want.Detail = "SASL authentication failed."
			}
			for _, password := range []string{"", "pen"} {
				d.stretches = 0
				_, err := d.logIn(password)
				expect(t, method.String(), err, reason)
				if !reflect.DeepEqual(replyOf(err), want) || method != config.AuthMD5 && d.stretches != 1 {
					t.Errorf("%v, %s: stretched %d times and replied %v", method, reason, d.stretches, replyOf(err))
				}
			}
		}
	}
}

func TestTrustNeedsAKnownUserAndAnyDoesNot(t *testing.T) {
	doorFor(t, config.AuthTrust, passwords{"ann": ""}).mustLogIn("")
	if doorFor(t, config.AuthTrust, nil).lookingUp(passwords{"ann": "pencil"}).mustLogIn("").Empty() {
		t.Error("the looked-up secret was lost")
	}
	_, err := doorFor(t, config.AuthTrust, nil).logIn("")
	expect(t, "trust", err, `"trust" authentication failed`)

	d := doorFor(t, config.AuthAny, nil)
	d.Lookup = brokenLookup
	d.mustLogIn("")
}

func brokenLookup(context.Context, string) (string, bool, error) {
	return "", false, proto.Errorf(proto.InsufficientPrivilege, "permission denied for table pg_authid")
}

func TestAFailedLookupEndsTheLoginAndTellsOnlyTheLog(t *testing.T) {
	d := doorFor(t, config.AuthSCRAM, passwords{"bob": "pencil"})
	d.Lookup = brokenLookup
	request, err := d.replies()
	expect(t, "ann", err, "pg_authid")
	if reply := replyOf(err); request != nil || reply.Message != `could not look up user "ann"` {
		t.Errorf("asked %q, replied %v", request, reply)
	}
	d.User = "bob"
	d.mustLogIn("pencil")
}

func TestALookupsSummaryReachesTheClientWithoutItsCause(t *testing.T) {
	d := doorFor(t, config.AuthSCRAM, nil)
	d.Lookup = func(ctx context.Context, user string) (string, bool, error) {
		_, _, cause := brokenLookup(ctx, user)
		return "", false, Told{Code: proto.CannotConnectNow, Summary: "closed", Cause: cause}
	}
	_, err := d.replies()
	expect(t, "ann", err, "pg_authid")
	if reply := replyOf(err); reply.Code != proto.CannotConnectNow || reply.Message != `closed: could not look up user "ann"` {
		t.Errorf("replied %s %v", reply.Code, reply)
	}
}

func TestUnknownUsersAreChallengedLikeKnownOnes(t *testing.T) {
	for stored, want := range map[string]byte{pencilHash(): pgproto3.AuthTypeMD5Password, pencilVerifier: pgproto3.AuthTypeSASL} {
		bob := passwords{"bob": stored}
		for _, d := range []*door{doorFor(t, config.AuthMD5, bob), doorFor(t, config.AuthMD5, passwords{"lookup": "x"}).lookingUp(bob)} {
			for _, d.User = range []string{"bob", "ann"} {
				if request, _ := d.replies(); request[3] != want {
					t.Errorf("beside %q, %s was asked %q", stored, d.User, request)
				}
			}
		}
	}
}

func TestMadeUpSaltsOutliveAReloadAndWithAKeyARestart(t *testing.T) {
	key := "-----BEGIN PRIVATE KEY-----\nsome\n-----END PRIVATE KEY-----\n"
	for text, lasts := range map[string]bool{key: true, "": false} {
		settings := config.Settings{AuthType: config.AuthSCRAM, ScramIterations: 5000, ClientTLS: config.TLS{KeyFile: write(t, text)}}
		d := newDoor(t, settings, nil)
		unknown := d.salting()
		if restarted := newDoor(t, settings, nil).salting(); (restarted == unknown) != lasts {
			t.Errorf("key %q: %q became %q", text, unknown, restarted)
		}
		d.cfg.Passwords, d.cfg.ClientTLS.KeyFile = passwords{"ann": "pencil"}, write(t, key+"\n")
		d.load(d.keyring)
		if known := d.salting(); known != unknown || !strings.HasSuffix(known, ",i=5000") {
			t.Errorf("known %q, unknown %q", known, unknown)
		}
		d.mustLogIn("pencil")
		d.User = "bob"
		if d.salting() == unknown {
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
			_, err := doorFor(t, method, passwords{"ann": "pencil"}).replies(response)
			if reply := replyOf(err); reply == nil || reply.Code != proto.ProtocolViolation {
				t.Errorf("%v, response %d: got %v", method, i, err)
			}
		}
	}
}

func TestA64KiBTokenPasses(t *testing.T) {
	token := strings.Repeat("x", 64<<10)
	for _, method := range passwordMethods() {
		doorFor(t, method, passwords{"ann": token}).mustLogIn(token)
	}
}

func TestARepeatLoginStretchesNothingEvenAfterAReload(t *testing.T) {
	for _, method := range passwordMethods() {
		for _, stored := range []string{"pencil", pencilVerifier} {
			ann := passwords{"ann": stored}
			for _, d := range []*door{doorFor(t, method, ann), doorFor(t, method, nil).lookingUp(ann)} {
				d.mustLogIn("pencil")
				d.load(d.keyring)
				d.stretches = 0
				d.mustLogIn("pencil")
				if d.stretches != 0 {
					t.Errorf("%v, stored %q: stretched again", method, stored)
				}
			}
		}
	}
}

func TestNothingPrintsASecret(t *testing.T) {
	d := doorFor(t, config.AuthSCRAM, passwords{"ann": "pencil"})
	for want, value := range map[string]any{
		"[credential]": d.mustLogIn("pencil"), "[keyring]": d.keyring, "[authenticator]": d.Authenticator,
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
	d, credential := doorFor(b, config.AuthSCRAM, passwords{"ann": "pencil"}), Password("ann", "pencil")
	b.ReportAllocs()
	for b.Loop() { // both ends of the exchange
		must(b, d.answer(credential.Responder("ann", Channel{})))
	}
}
