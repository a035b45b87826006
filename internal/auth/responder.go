package auth

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/auth/scram"
	"pooler/internal/config"
	"pooler/internal/proto"
)

// Channel describes the connection to a server.
type Channel struct {
	Binding []byte // Binding is the tls-server-end-point hash of the server's certificate, or nil for no binding.
	TLS     bool
	Require bool // Require allows nothing but SCRAM with channel binding.
	Methods config.RequireAuth
	// NoCleartext keeps the password itself from a server that is not known to be entitled to it.
	NoCleartext bool
}

// Responder answers one server's authentication requests. One goroutine owns it.
type Responder struct {
	user    string
	secret  secret
	keyring *Keyring
	keys    *scram.Keys
	client  *scram.Client
	channel Channel
	// next is the only request that may follow an answered one. So a server can neither skip
	// its SCRAM signature nor ask for the password again in a weaker way.
	next     uint32
	answered bool
	accepted bool
}

// Responder begins a login to a server.
func (c Credential) Responder(user string, channel Channel) *Responder {
	return &Responder{user: user, secret: c.bestSecret(), keyring: c.keyring, keys: c.keys, channel: channel}
}

// Accepted reports whether the server has sent AuthenticationOk.
func (r *Responder) Accepted() bool { return r.accepted }

// Respond takes the body of an Authentication message and returns the response, or nil if none is
// due. An error is a *proto.Error, unless ctx ended.
func (r *Responder) Respond(ctx context.Context, body []byte) (pgproto3.Message, error) {
	if len(body) < 4 || r.accepted {
		return nil, unexpectedRequest()
	}
	request, data := binary.BigEndian.Uint32(body), body[4:]
	continues := request == pgproto3.AuthTypeSASLContinue || request == pgproto3.AuthTypeSASLFinal
	if r.answered && request != r.next || !r.answered && continues {
		return nil, unexpectedRequest()
	}
	if r.channel.Require && !r.answered && request != pgproto3.AuthTypeSASL {
		return nil, r.bindingRequired("the server did not ask for SCRAM")
	}
	if method := methodName(request); !r.answered && !r.channel.Methods.Allows(method) {
		return nil, proto.Fatalf(proto.InvalidAuthorization, "the server's authentication method is %s, which server_require_auth does not allow", method)
	}
	r.answered = true
	r.next = pgproto3.AuthTypeOk
	switch request {
	case pgproto3.AuthTypeOk:
		r.accepted = true
		return nil, nil
	case pgproto3.AuthTypeCleartextPassword:
		if r.channel.NoCleartext {
			return nil, proto.Fatalf(proto.InvalidAuthorization, "the server asks for a cleartext password, and may not be given it")
		}
		if r.secret.password == "" {
			return nil, r.missingSecret("a cleartext password")
		}
		return &pgproto3.PasswordMessage{Password: r.secret.password}, nil
	case pgproto3.AuthTypeMD5Password:
		return r.md5(body)
	case pgproto3.AuthTypeSASL:
		r.next = pgproto3.AuthTypeSASLContinue
		return r.openSASL(body)
	case pgproto3.AuthTypeSASLContinue:
		r.next = pgproto3.AuthTypeSASLFinal
		return r.prove(ctx, data)
	case pgproto3.AuthTypeSASLFinal:
		if err := r.client.Verify(data); err != nil {
			return nil, proto.Fatalf(proto.InvalidAuthorization, "the server did not prove that it knows the password: %v", err)
		}
		return nil, nil
	}
	return nil, proto.Fatalf(proto.InvalidAuthorization, "the server asks for unsupported authentication method %d", request).
		WithHint("Use scram-sha-256, md5, password or trust for the pooler in the server's pg_hba.conf.")
}

// methodName returns libpq's name for the method that a server's first request begins.
func methodName(request uint32) string {
	switch request {
	case pgproto3.AuthTypeOk:
		return "none"
	case pgproto3.AuthTypeCleartextPassword:
		return "password"
	case pgproto3.AuthTypeMD5Password:
		return "md5"
	case pgproto3.AuthTypeSASL:
		return "scram-sha-256"
	}
	return "unsupported"
}

func (r *Responder) md5(body []byte) (pgproto3.Message, error) {
	var challenge pgproto3.AuthenticationMD5Password
	if challenge.Decode(body) != nil {
		return nil, unexpectedRequest()
	}
	if r.secret.md5 == "" {
		return nil, r.missingSecret("an md5 password")
	}
	return &pgproto3.PasswordMessage{Password: r.secret.md5Response(challenge.Salt)}, nil
}

func (r *Responder) openSASL(body []byte) (pgproto3.Message, error) {
	var offer pgproto3.AuthenticationSASL
	if offer.Decode(body) != nil {
		return nil, unexpectedRequest()
	}
	mechanism := scram.Mechanism
	binding := scram.Binding{EndPoint: r.channel.Binding}
	if binding.EndPoint != nil && slices.Contains(offer.AuthMechanisms, scram.MechanismPlus) {
		mechanism, binding.Chosen = scram.MechanismPlus, true
	} else if r.channel.Require {
		return nil, r.bindingRequired("the server did not offer " + scram.MechanismPlus)
	}
	if !slices.Contains(offer.AuthMechanisms, mechanism) {
		return nil, proto.Fatalf(proto.InvalidAuthorization, "the server offers %q, and the pooler needs %s",
			strings.Join(offer.AuthMechanisms, ", "), scram.Mechanism)
	}
	if r.secret.password == "" && r.keys == nil {
		refusal := r.missingSecret("a SCRAM login")
		if r.secret.verifier != nil {
			refusal = refusal.WithHint("A verifier works only once a client has logged in to the pooler with this user's password. " +
				"Use a password method for this user, or store the plain password.")
		}
		return nil, refusal
	}
	r.client = scram.NewClient(binding)
	return &pgproto3.SASLInitialResponse{AuthMechanism: mechanism, Data: r.client.First()}, nil
}

func (r *Responder) prove(ctx context.Context, challenge []byte) (pgproto3.Message, error) {
	salting, err := r.client.ReadChallenge(challenge)
	if err != nil {
		return nil, proto.Fatalf(proto.ProtocolViolation, "the server sent a malformed SCRAM message: %v", err)
	}
	if r.secret.password != "" && (r.keys == nil || r.keys.Salting != salting) {
		keys, err := r.keyring.keys(ctx, r.secret, salting)
		if err != nil {
			return nil, err
		}
		r.keys = &keys
	}
	if r.keys.Salting != salting {
		return nil, proto.Fatalf(proto.InvalidPassword, `the stored SCRAM verifier of user "%s" is not the server's`, r.user).
			WithHint("A verifier changes whenever the password is set. Copy rolpassword from the server's pg_authid " +
				"to auth_file, or with auth_query, log in again.")
	}
	return &pgproto3.SASLResponse{Data: r.client.Prove(*r.keys)}, nil
}

func (r *Responder) missingSecret(wanted string) *proto.Error {
	kind, have := "wrong password type: ", "only an md5 hash"
	if r.secret.verifier != nil {
		have = "only a SCRAM verifier"
	} else if r.secret.md5 == "" {
		kind, have = "", "no password"
	}
	return proto.Fatalf(proto.InvalidPassword, `%sthe server asks for %s for user "%s", and the pooler has %s`, kind, wanted, r.user, have).
		WithHint("Put the plain password in auth_file, or set password, password_file or password_command.")
}

func (r *Responder) bindingRequired(cause string) error {
	if !r.channel.TLS {
		cause = "the connection does not use TLS"
	} else if r.channel.Binding == nil {
		cause = "the server's certificate has a signature algorithm that does not allow it"
	}
	return proto.Fatalf(proto.InvalidAuthorization, "channel binding is required, but %s", cause).
		WithHint("Use TLS and scram-sha-256 on the server, or change server_tls_channel_binding.")
}

func unexpectedRequest() error {
	return proto.Fatalf(proto.ProtocolViolation, "the server sent a malformed or untimely authentication request")
}
