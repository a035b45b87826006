package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
	"pooler/internal/scram"
)

// saltSeed never changes, so that a made-up salt outlives a reload as a stored one does.
var saltSeed = rand.Text()

func (a attempt) scram() (Credential, error) {
	clientFirst, err := a.openSASL()
	if err != nil {
		return Credential{}, err
	}
	verifier := scram.Verifier{Salting: madeUpSalting(a.user)}
	if a.secret.verifier != nil {
		verifier = *a.secret.verifier
	}
	server := scram.NewServer(scram.Binding{})
	challenge, err := server.Challenge(clientFirst, verifier.Salting)
	if err != nil {
		return Credential{}, malformedSCRAM(err)
	}
	clientFinal, err := a.ask(&pgproto3.AuthenticationSASLContinue{Data: challenge})
	if err != nil {
		return Credential{}, err
	}

	stretched := false
	if a.secret.password != "" {
		keys, cached, err := a.secret.keys(context.Background(), verifier.Salting)
		if err != nil {
			return Credential{}, err
		}
		verifier, stretched = keys.Verifier, !cached
	}
	serverFinal, keys, err := server.Verify(clientFinal, verifier)
	if err != nil {
		// Every failure stretches once, or a slow first attempt would show that the user exists.
		if !stretched {
			_, _ = scram.Derive(context.Background(), "", madeUpSalting(a.user))
		}
		if errors.Is(err, scram.ErrMismatch) {
			return Credential{}, a.refuse()
		}
		return Credential{}, malformedSCRAM(err)
	}
	a.h.Queue(&pgproto3.AuthenticationSASLFinal{Data: serverFinal})
	credential := Credential{secret: a.secret}
	if a.secret.verifier != nil {
		credential.keys = &keys
	}
	return credential, nil
}

// openSASL agrees on the mechanism and returns the client's first message.
func (a attempt) openSASL() ([]byte, error) {
	body, err := a.ask(&pgproto3.AuthenticationSASL{AuthMechanisms: []string{scram.Mechanism}})
	if err != nil {
		return nil, err
	}
	var initial pgproto3.SASLInitialResponse
	if initial.Decode(body) != nil || initial.AuthMechanism != scram.Mechanism {
		return nil, proto.Fatalf(proto.ProtocolViolation, "client selected an invalid SASL authentication mechanism")
	}
	if len(initial.Data) == 0 { // SASL lets a client wait for an empty challenge
		return a.ask(&pgproto3.AuthenticationSASLContinue{})
	}
	return initial.Data, nil
}

// madeUpSalting serves users who have no stored verifier, listed or not.
func madeUpSalting(user string) scram.Salting {
	mac := hmac.New(sha256.New, []byte(saltSeed))
	mac.Write([]byte(user))
	return scram.Salting{Salt: string(mac.Sum(nil)[:scram.SaltSize]), Iterations: scram.DefaultIterations}
}

func malformedSCRAM(cause error) error {
	return proto.Fatalf(proto.ProtocolViolation, "malformed SCRAM message: %v", cause)
}
