package auth

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/auth/scram"
	"pooler/internal/proto"
)

// maxToken bounds a password. A message may also hold its terminator.
const (
	maxToken    = 64 << 10
	maxResponse = maxToken + 1
)

func (a *attempt) plain(ctx context.Context) (Credential, error) {
	given, err := a.askPassword()
	if err != nil {
		return Credential{}, err
	}
	return a.checkPlain(ctx, given)
}

func (a *attempt) checkPlain(ctx context.Context, given secret) (Credential, error) {
	var matches bool
	credential := a.credential()
	credential.given = given
	switch {
	case a.stored.verifier != nil:
		keys, err := a.stretch(ctx, given, a.stored.verifier.Salting)
		if err != nil {
			return Credential{}, err
		}
		matches = keys.Equal(*a.stored.verifier)
		if matches {
			a.keyring.cacheKeys(given, keys) // Only a right password is cached, so that wrong ones cannot fill the keyring.
			a.keyring.proved.put(keys.Verifier, keys)
			credential.keys = &keys
		}
	case a.stored.password != "":
		matches = a.stored.same(given)
	default:
		matches = subtle.ConstantTimeCompare([]byte(a.stored.md5), []byte(given.md5)) == 1
	}
	if !matches || given.password == "" {
		a.equalizeTiming(ctx, given.password)
		return Credential{}, a.wrongPassword()
	}
	return credential, nil
}

func (a *attempt) md5() (Credential, error) {
	var challenge pgproto3.AuthenticationMD5Password
	rand.Read(challenge.Salt[:])
	response, err := a.ask(&challenge)
	if err != nil {
		return Credential{}, err
	}
	expected := a.stored.md5Response(challenge.Salt) + "\x00"
	if subtle.ConstantTimeCompare(response, []byte(expected)) != 1 || a.stored.md5 == "" {
		return Credential{}, a.wrongPassword()
	}
	return a.credential(), nil
}

func (a *attempt) ldap(ctx context.Context) (Credential, error) {
	given, err := a.askPassword()
	if err != nil {
		return Credential{}, err
	}
	if err := a.directories[a.rule].Check(ctx, a.User, given.password); err != nil {
		return Credential{}, a.failed(err.Error())
	}
	credential := a.Stored(a.User)
	if credential.Empty() {
		credential.stored = given
	} else if credential.stored.password == "" {
		credential.given = given
	}
	return credential, nil
}

// stretch returns a password's keys, from the keyring if they are there.
func (a *attempt) stretch(ctx context.Context, plain secret, salting scram.Salting) (scram.Keys, error) {
	if keys, ok := a.keyring.cachedKeys(plain, salting); ok {
		return keys, nil
	}
	a.beginStretch()
	// When many log in at once, another login may have done the work while this one waited in Pace.
	if keys, ok := a.keyring.cachedKeys(plain, salting); ok {
		a.stretched = false
		return keys, nil
	}
	return scram.Derive(ctx, plain.password, salting)
}

// equalizeTiming makes every failure stretch a password once, or its speed would show whether the user exists.
func (a *attempt) equalizeTiming(ctx context.Context, password string) {
	if !a.stretched {
		a.beginStretch()
		_, _ = scram.Derive(ctx, password, a.mockSalting(a.User)) // only the time matters
	}
}

func (a *attempt) beginStretch() {
	a.stretched = true
	if a.Pace != nil {
		a.Pace()
	}
}

func (a *attempt) askPassword() (secret, error) {
	body, err := a.ask(&pgproto3.AuthenticationCleartextPassword{})
	if err != nil {
		return secret{}, err
	}
	password, rest, terminated := bytes.Cut(body, []byte{0})
	if !terminated || len(rest) > 0 {
		return secret{}, proto.Fatalf(proto.ProtocolViolation, "invalid password packet size")
	}
	return plainSecret(a.User, string(password)), nil
}

// ask sends an authentication request and returns the body of the client's response.
func (a *attempt) ask(request pgproto3.Message) ([]byte, error) {
	a.Handshake.Queue(request)
	if err := a.Handshake.Flush(); err != nil {
		return nil, err
	}
	kind, body, err := a.Handshake.Read(maxResponse)
	if err == nil && kind != 'p' {
		return nil, proto.Fatalf(proto.ProtocolViolation, "expected password response, got message type %d", kind)
	}
	return body, err
}
