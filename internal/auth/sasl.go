package auth

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/auth/scram"
	"pooler/internal/proto"
)

func (a *attempt) scram(ctx context.Context) (Credential, error) {
	binding, clientFirst, err := a.openSASL()
	if err != nil {
		return Credential{}, err
	}
	verifier := scram.Verifier{Salting: a.mockSalting(a.User)}
	if a.stored.verifier != nil {
		verifier = *a.stored.verifier
	}
	server := scram.NewServer(binding)
	challenge, err := server.Challenge(clientFirst, verifier.Salting)
	if err != nil {
		return Credential{}, a.failedSCRAM(err)
	}
	clientFinal, err := a.ask(&pgproto3.AuthenticationSASLContinue{Data: challenge})
	if err != nil {
		return Credential{}, err
	}

	if a.stored.password != "" {
		keys, err := a.stretch(ctx, a.stored, verifier.Salting)
		if err != nil {
			return Credential{}, err
		}
		a.keyring.cacheKeys(a.stored, keys)
		verifier = keys.Verifier
	}
	serverFinal, keys, err := server.Verify(clientFinal, verifier)
	if err != nil {
		a.equalizeTiming(ctx, "")
		return Credential{}, a.failedSCRAM(err)
	}
	a.Handshake.Queue(&pgproto3.AuthenticationSASLFinal{Data: serverFinal})
	credential := a.credential()
	if a.stored.verifier != nil {
		credential.keys = &keys
		a.keyring.proved.put(verifier, keys)
	}
	return credential, nil
}

// openSASL agrees on the mechanism and returns the client's first message.
func (a *attempt) openSASL() (binding scram.Binding, clientFirst []byte, err error) {
	offer := []string{scram.MechanismPlus, scram.Mechanism}
	if a.TLS != nil && len(a.Binding) > 0 {
		binding.EndPoint = a.Binding
	} else {
		offer = offer[1:]
	}
	body, err := a.ask(&pgproto3.AuthenticationSASL{AuthMechanisms: offer})
	if err != nil {
		return binding, nil, err
	}
	var initial pgproto3.SASLInitialResponse
	if initial.Decode(body) != nil || !slices.Contains(offer, initial.AuthMechanism) {
		return binding, nil, proto.Fatalf(proto.ProtocolViolation, "client selected an invalid SASL authentication mechanism")
	}
	binding.Chosen = initial.AuthMechanism == scram.MechanismPlus
	clientFirst = initial.Data
	if len(clientFirst) == 0 { // SASL lets a client wait for an empty challenge
		clientFirst, err = a.ask(&pgproto3.AuthenticationSASLContinue{})
	}
	return binding, clientFirst, err
}

func (a *attempt) failedSCRAM(cause error) error {
	switch {
	case errors.Is(cause, scram.ErrMismatch):
		return a.wrongPassword()
	case errors.Is(cause, scram.ErrDowngrade):
		return &Refusal{proto.Fatalf(proto.InvalidAuthorization, "SCRAM channel binding negotiation error"), cause.Error()}
	case errors.Is(cause, scram.ErrBinding):
		return &Refusal{proto.Fatalf(proto.InvalidAuthorization, "SCRAM channel binding check failed"), cause.Error()}
	}
	return proto.Fatalf(proto.ProtocolViolation, "malformed SCRAM message: %v", cause)
}
