package scram

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
)

// The example exchange of RFC 7677, section 3, for the password "pencil".
const (
	clientNonce = "rOprNGfwEbeRWgbNEkqO"
	serverNonce = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
	salt        = "W22ZaJ0SNY7soEsUEjb6gQ=="
	clientFirst = "n,,n=user,r=" + clientNonce
	serverFirst = "r=" + clientNonce + serverNonce + ",s=" + salt + ",i=4096"
	clientFinal = "c=biws,r=" + clientNonce + serverNonce + ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="
	serverFinal = "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="
)

func exampleKeys(t testing.TB, password string) Keys {
	t.Helper()
	salting, _ := parseSalting(salt, "4096")
	keys, err := Derive(t.Context(), password, salting)
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func serve(v Verifier, first, final string) (string, Keys, error) {
	s := &Server{nonce: serverNonce}
	challenge, err := s.Challenge([]byte(first), v.Salting)
	if err != nil {
		return "", Keys{}, err
	}
	signature, keys, err := s.Verify([]byte(final), v)
	return string(challenge) + " " + string(signature), keys, err
}

func logIn(keys Keys, first, final string) (string, error) {
	c := &Client{nonce: clientNonce, transcript: clientFirst[3:]}
	if _, err := c.ReadChallenge([]byte(first)); err != nil {
		return "", err
	}
	proof := c.Prove(keys)
	return string(proof), c.Verify([]byte(final))
}

func TestBothSidesReproduceTheRFCExample(t *testing.T) {
	keys := exampleKeys(t, "pencil")
	said, recovered, err := serve(keys.Verifier, clientFirst, clientFinal)
	if err != nil || said != serverFirst+" "+serverFinal || recovered != keys {
		t.Errorf("the server said %q, %v; recovered the keys: %t", said, err, recovered == keys)
	}
	if said, err := logIn(keys, serverFirst, serverFinal); err != nil || said != clientFinal {
		t.Errorf("the client said %q, %v", said, err)
	}
}

func TestAnotherPasswordIsAMismatch(t *testing.T) {
	keys := exampleKeys(t, "pen")
	for _, v := range []Verifier{keys.Verifier, {Salting: keys.Salting}} {
		if _, _, err := serve(v, clientFirst, clientFinal); !errors.Is(err, ErrMismatch) {
			t.Errorf("server: got %v", err)
		}
	}
	if _, err := logIn(keys, serverFirst, serverFinal); !errors.Is(err, ErrMismatch) {
		t.Errorf("client: got %v", err)
	}
}

func TestMalformedMessagesAreNoMismatch(t *testing.T) {
	keys := exampleKeys(t, "pencil")
	for _, edit := range [][2]string{
		{"n,,", "p=tls-server-end-point,,"}, {"n,,", "n,a=admin,"}, {"n,,", "n,,m=x,"}, {"n,,", "y,,"},
		{"user", "\x00"}, {clientNonce, ""}, {clientNonce, "a b"}, {serverNonce, "old"}, {",p=", ",q="}, {"VQ=", "VQ=,x=1"},
	} {
		r := strings.NewReplacer(edit[:]...)
		if _, _, err := serve(keys.Verifier, r.Replace(clientFirst), r.Replace(clientFinal)); err == nil || errors.Is(err, ErrMismatch) {
			t.Errorf("server, %q: got %v", edit, err)
		}
	}
	for _, edit := range [][2]string{
		{clientNonce, "other"}, {serverNonce, ""}, {salt, ""}, {salt, "!"}, {"4096", "0"}, {"4096", "-1"}, {"4096", "2147483648"}, {"v=", "e="},
	} {
		r := strings.NewReplacer(edit[:]...)
		if _, err := logIn(keys, r.Replace(serverFirst), r.Replace(serverFinal)); err == nil || errors.Is(err, ErrMismatch) {
			t.Errorf("client, %q: got %v", edit, err)
		}
	}
}

func TestOnlyWholeVerifiersParse(t *testing.T) {
	want := exampleKeys(t, "pencil").Verifier
	text := Mechanism + "$4096:" + salt + "$" + encode(want.storedKey[:]) + ":" + encode(want.serverKey[:])
	if got, ok := ParseVerifier(text); !ok || !got.Equal(want) {
		t.Errorf("got %v, %t", got, ok)
	}
	for end := range len(text) {
		if _, ok := ParseVerifier(text[:end]); ok {
			t.Errorf("accepted %q", text[:end])
		}
	}
}

func TestDeriveEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, err := Derive(ctx, "pencil", Salting{"salt", 1<<31 - 1}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// boundExchange lets change edit the client's messages, and returns the first error of either side.
func boundExchange(keys Keys, client, server Binding, change func([]byte) []byte) error {
	c := &Client{binding: client, nonce: clientNonce, transcript: clientFirst[3:]}
	s := &Server{binding: server, nonce: serverNonce}
	challenge, err := s.Challenge(change(c.First()), keys.Salting)
	if err != nil {
		return err
	}
	if _, err := c.ReadChallenge(challenge); err != nil {
		return err
	}
	signature, _, err := s.Verify(change(c.Prove(keys)), keys.Verifier)
	if err != nil {
		return err
	}
	return c.Verify(signature)
}

func TestBindingShowsAnotherCertificateOrAStrippedOffer(t *testing.T) {
	keys, ours := exampleKeys(t, "pencil"), []byte("ours")
	for _, c := range []struct {
		client, server Binding
		want           error
	}{
		{Binding{ours, true}, Binding{ours, true}, nil},
		{Binding{}, Binding{ours, false}, nil},
		{Binding{ours, false}, Binding{}, nil},
		{Binding{ours, false}, Binding{ours, false}, ErrDowngrade},
		{Binding{[]byte("theirs"), true}, Binding{ours, true}, ErrBinding},
	} {
		if err := boundExchange(keys, c.client, c.server, bytes.Clone); !errors.Is(err, c.want) {
			t.Errorf("%v: got %v", c, err)
		}
	}
	for _, chosen := range []bool{false, true} {
		if boundExchange(keys, Binding{ours, chosen}, Binding{ours, !chosen}, bytes.Clone) == nil {
			t.Errorf("accepted a header that does not fit the mechanism")
		}
	}
}

// No edit of its messages lets a client in that saw another certificate.
func FuzzBoundServer(f *testing.F) {
	keys, client := exampleKeys(f, "pencil"), Binding{[]byte("theirs"), true}
	f.Add([]byte(headerBound), []byte(headerUnable), false)
	f.Add([]byte(client.attribute(headerBound)), []byte(encode([]byte(headerBound+"ours"))), true)
	f.Fuzz(func(t *testing.T, from, to []byte, chosen bool) {
		change := func(message []byte) []byte { return bytes.Replace(message, from, to, 1) }
		if boundExchange(keys, client, Binding{[]byte("ours"), chosen}, change) == nil {
			t.Errorf("accepted %q for %q", to, from)
		}
	})
}

func FuzzServer(f *testing.F) {
	keys := exampleKeys(f, "pencil")
	f.Add(clientFirst, clientFinal)
	f.Fuzz(func(t *testing.T, first, final string) {
		if _, got, err := serve(keys.Verifier, first, final); err == nil && (first != clientFirst || got != keys) {
			t.Errorf("accepted %q, %q", first, final)
		}
	})
}

func FuzzClient(f *testing.F) {
	keys := exampleKeys(f, "pencil")
	f.Add(serverFirst, serverFinal)
	f.Fuzz(func(t *testing.T, first, final string) {
		if _, err := logIn(keys, first, final); err == nil && first != serverFirst {
			t.Errorf("accepted %q, %q", first, final)
		}
	})
}
