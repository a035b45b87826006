package auth

import (
	"crypto/rand"
	"crypto/subtle"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/scram"
)

// maxResponse is PostgreSQL's limit on an authentication token.
const maxResponse = 65535

// Authenticator checks logins under one configuration. Any goroutine may use it.
type Authenticator struct {
	method  config.AuthType
	secrets map[string]*secret
	// Under md5 the kind of challenge depends on the stored secret, so unknown users get the commoner one.
	mostlyVerifiers bool
}

// Refusal is a login that failed. It unwraps to Reply, which the caller sends.
type Refusal struct {
	Reply  *proto.Error // for the client
	Reason string       // for the log alone: the true cause
}

func (r *Refusal) Error() string { return r.Reply.Message + ": " + r.Reason }

func (r *Refusal) Unwrap() error { return r.Reply }

// New stretches no password: that waits for each user's first login.
func New(cfg *config.Config) *Authenticator {
	a := &Authenticator{method: cfg.AuthType, secrets: make(map[string]*secret, len(cfg.Passwords))}
	verifiers := 0
	for user, text := range cfg.Passwords {
		a.secrets[user] = parseSecret(user, text)
		if a.secrets[user].verifier != nil {
			verifiers++
		}
	}
	a.mostlyVerifiers = 2*verifiers > len(a.secrets)
	return a
}

// Stored returns the auth file's credential for user, or none.
func (a *Authenticator) Stored(user string) Credential { return Credential{secret: a.secrets[user]} }

// Login authenticates a client, up to but excluding AuthenticationOk. Its last message may be left
// queued. An error is a *Refusal, a *proto.Error for a malformed message, or the connection's:
// io.EOF from a client that leaves to ask its user for the password.
func (a *Authenticator) Login(h *proto.Handshake, user string) (Credential, error) {
	stored, listed := a.secrets[user]
	if !listed {
		stored = &secret{}
	}
	attempt := attempt{h: h, user: user, secret: stored, listed: listed}
	switch a.method {
	case config.AuthTrust:
		if !listed {
			reply := proto.Fatalf(proto.InvalidAuthorization, `"trust" authentication failed for user "%s"`, user)
			return Credential{}, &Refusal{reply.WithHint("List the user in auth_file."), reasonUnlisted}
		}
		return Credential{secret: stored}, nil
	case config.AuthMD5:
		if stored.md5 != "" || stored.verifier == nil && !a.mostlyVerifiers {
			return attempt.md5()
		}
	}
	return attempt.scram()
}

const reasonUnlisted = "the user is not in auth_file"

// attempt is one client's password login.
type attempt struct {
	h      *proto.Handshake
	user   string
	secret *secret
	listed bool
}

func (a attempt) md5() (Credential, error) {
	var challenge pgproto3.AuthenticationMD5Password
	rand.Read(challenge.Salt[:])
	response, err := a.ask(&challenge)
	if err != nil {
		return Credential{}, err
	}
	expected := a.secret.md5Response(challenge.Salt) + "\x00"
	if subtle.ConstantTimeCompare(response, []byte(expected)) != 1 || a.secret.md5 == "" {
		return Credential{}, a.refuse()
	}
	return Credential{secret: a.secret}, nil
}

// ask sends an authentication request and returns the body of the client's response.
func (a attempt) ask(request pgproto3.Message) ([]byte, error) {
	a.h.Queue(request)
	if err := a.h.Flush(); err != nil {
		return nil, err
	}
	kind, body, err := a.h.Read(maxResponse)
	if err == nil && kind != 'p' {
		return nil, proto.Fatalf(proto.ProtocolViolation, "expected password response, got message type %d", kind)
	}
	return body, err
}

func (a attempt) refuse() error {
	reason := "the password is wrong"
	switch s := a.secret; {
	case !a.listed:
		reason = reasonUnlisted
	case s.md5 == "" && s.verifier == nil:
		reason = "the user's password in auth_file is empty"
	case s.password == "" && s.verifier == nil:
		reason = "auth_file has an md5 hash, which needs auth_type md5 and the password that it was made from"
	case strings.HasPrefix(s.password, scram.Mechanism+"$"):
		reason = "the SCRAM verifier in auth_file is malformed, so it counts as a plain password"
	}
	return &Refusal{proto.Fatalf(proto.InvalidPassword, `password authentication failed for user "%s"`, a.user), reason}
}
