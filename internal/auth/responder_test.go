package auth

import (
	"crypto/tls"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/config"
)

func TestChannelBindingSucceedsOnlyOverTheSameCertificate(t *testing.T) {
	ours, other := []byte("our certificate"), []byte("another")
	for _, c := range []struct {
		method  config.AuthType
		shown   []byte
		channel Channel
		want    string
	}{
		{config.AuthSCRAM, ours, Channel{Binding: ours, TLS: true, Require: true}, ""},
		{config.AuthSCRAM, ours, Channel{TLS: true}, ""},
		{config.AuthSCRAM, nil, Channel{Binding: ours, TLS: true}, ""},
		{config.AuthSCRAM, ours, Channel{Binding: other, TLS: true}, "channel binding check failed"},
		{config.AuthSCRAM, nil, Channel{Binding: ours, TLS: true, Require: true}, "did not offer"},
		{config.AuthSCRAM, ours, Channel{TLS: true, Require: true}, "signature algorithm"},
		{config.AuthSCRAM, nil, Channel{Require: true}, "does not use TLS"},
		{config.AuthTrust, ours, Channel{Binding: ours, TLS: true, Require: true}, "did not ask for SCRAM"},
		{config.AuthPlain, ours, Channel{Binding: ours, TLS: true, Require: true}, "did not ask for SCRAM"},
		{config.AuthMD5, ours, Channel{Binding: ours, TLS: true, Require: true}, "did not ask for SCRAM"},
	} {
		fx := fixtureFor(t, c.method, passwords{"ann": "pencil"})
		fx.TLS, fx.Binding = &tls.ConnectionState{}, c.shown
		expect(t, c.method.String(), fx.answer(Password("ann", "pencil").Responder("ann", c.channel)), c.want)
	}
}

func TestAStrippedOfferOfChannelBindingIsNoticed(t *testing.T) {
	offer, err := (&pgproto3.AuthenticationSASL{AuthMechanisms: []string{"SCRAM-SHA-256"}}).Encode(nil)
	must(t, err)
	fx := fixtureFor(t, config.AuthSCRAM, passwords{"ann": "pencil"})
	fx.TLS, fx.Binding = &tls.ConnectionState{}, []byte("certificate")
	first, err := Password("ann", "pencil").Responder("ann", Channel{Binding: fx.Binding, TLS: true}).Respond(t.Context(), offer[5:])
	must(t, err)
	_, err = fx.replies(first)
	expect(t, "downgrade", err, "SCRAM channel binding negotiation error")
}

func TestWhatALoginProvesOpensAServerOrTheErrorSaysWhyNot(t *testing.T) {
	plain, md5, scram := config.AuthPlain, config.AuthMD5, config.AuthSCRAM
	for _, c := range []struct {
		client, server   config.AuthType
		stored, onServer string
		want             string
	}{
		{scram, scram, pencilVerifier, pencilVerifier, ""},
		{scram, scram, "pencil", pencilVerifier, ""},
		{plain, scram, pencilVerifier, pencilVerifier, ""},
		{plain, scram, pencilVerifier, "pencil", ""},
		{plain, scram, pencilHash(), pencilVerifier, ""},
		{plain, plain, pencilVerifier, "pencil", ""},
		{md5, md5, pencilHash(), "pencil", ""},
		{scram, scram, pencilVerifier, "pencil", "is not the server's"},
		{scram, md5, pencilVerifier, "pencil", "only a SCRAM verifier"},
		{md5, scram, pencilHash(), pencilVerifier, "only an md5 hash"},
		{md5, plain, pencilHash(), "pencil", "only an md5 hash"},
		{config.AuthTrust, scram, pencilVerifier, pencilVerifier, "only a SCRAM verifier"},
		{config.AuthTrust, scram, "", pencilVerifier, "no password"},
	} {
		front, server := fixtureFor(t, c.client, passwords{"ann": c.stored}), fixtureFor(t, c.server, passwords{"ann": c.onServer})
		credential := front.Stored("ann").Or(front.mustLogIn("pencil"))
		expect(t, c.client.String()+" to "+c.server.String(), server.answer(credential.Responder("ann", Channel{})), c.want)
	}
}

func TestAForcedUserGetsTheKeyThatAnyClientProved(t *testing.T) {
	fx := fixtureFor(t, config.AuthSCRAM, passwords{"ann": pencilVerifier})
	keyring, forced := fx.keyring, Password("ann", pencilVerifier)
	expect(t, "before", fx.answer(keyring.Complete(forced).Responder("ann", Channel{})), "only a SCRAM verifier")
	fx.mustLogIn("pencil")
	fx.load(keyring)
	expect(t, "after", fx.answer(keyring.Complete(forced).Responder("ann", Channel{})), "")
}

func TestWhatWasProvedIsKeptOnlyForTheSameSecret(t *testing.T) {
	fx := fixtureFor(t, config.AuthPlain, passwords{"ann": pencilVerifier})
	earlier := fx.mustLogIn("pencil")
	for _, same := range []Credential{{}, Password("ann", pencilVerifier)} {
		if c := same.Or(earlier); c.keys == nil || c.bestSecret().password != "pencil" {
			t.Error("the key or the password was lost")
		}
	}
	for _, changed := range []string{"pen", pencilHash(), strings.Replace(pencilVerifier, "WG5", "XG5", 1)} {
		if c := fx.keyring.Complete(Password("ann", changed).Or(earlier)); c.keys != nil || !c.given.empty() {
			t.Errorf("%q took what was proved for another secret", changed)
		}
	}
}

func TestTheKeyringForgetsOnlyWhatIsNotUsed(t *testing.T) {
	var r lruCache[int, int]
	for i := range 5 * generationSize {
		r.put(i, i)
		if _, ok := r.get(0); !ok || len(r.young)+len(r.old) > 2*generationSize {
			t.Fatalf("after %d: kept %t, size %d", i, ok, len(r.young)+len(r.old))
		}
	}
}

// A server that does not know the password can never get a responder that requires binding to accept it.
func FuzzResponder(f *testing.F) {
	request := func(kind uint32, data string) []byte {
		return append(binary.BigEndian.AppendUint32(nil, kind), data...)
	}
	offer, ok := request(pgproto3.AuthTypeSASL, "SCRAM-SHA-256-PLUS\x00\x00"), request(pgproto3.AuthTypeOk, "")
	f.Add(offer, request(pgproto3.AuthTypeSASLContinue, "r=NONCEx,s=c2FsdA==,i=1"), request(pgproto3.AuthTypeSASLFinal, "v="))
	f.Add(offer, ok, ok)
	f.Add(request(pgproto3.AuthTypeMD5Password, "salt"), ok, ok)
	credential := fixtureFor(f, config.AuthSCRAM, passwords{"ann": pencilVerifier}).mustLogIn("pencil")
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		r, nonce := credential.Responder("ann", Channel{Binding: []byte("certificate"), TLS: true, Require: true}), ""
		for _, body := range [][]byte{first, second, third, ok} {
			response, err := r.Respond(t.Context(), []byte(strings.Replace(string(body), "NONCE", nonce, 1)))
			if err != nil {
				return
			}
			if initial, isFirst := response.(*pgproto3.SASLInitialResponse); isFirst {
				_, nonce, _ = strings.Cut(string(initial.Data), ",r=")
			}
		}
		t.Errorf("accepted %q, %q, %q", first, second, third)
	})
}
