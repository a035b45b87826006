package auth

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"pooler/internal/auth/hba"
	"pooler/internal/proto"
)

// Request is a client that wants to log in.
type Request struct {
	Handshake           *proto.Handshake
	User, Database      string
	PhysicalReplication bool

	Addr    netip.Addr             // Addr is zero on a Unix socket.
	PeerUID func() (uint32, error) // PeerUID returns the user ID of a Unix socket's other end.
	TLS     *tls.ConnectionState   // TLS is nil without TLS.
	Binding []byte                 // Binding is the tls-server-end-point hash of our certificate.

	// Lookup finds a user that the auth file lacks. An expired password is found, and empty. Of an error,
	// the client sees only the summary of a LookupError. Lookup may be nil.
	Lookup func(ctx context.Context, user string) (secret string, found bool, err error)
	// Pace is called just before a password is stretched. It may be nil.
	Pace func()
}

// LookupError is a lookup's error with a summary that is safe to send to a client that has not logged in.
type LookupError struct {
	Code, Summary string
	Cause         error
}

func (t LookupError) Error() string { return t.Cause.Error() }

// attempt is one client's login.
type attempt struct {
	*Authenticator
	Request
	rule *hba.Rule

	stored          secret
	known, lookedUp bool
	stretched       bool
}

// Login authenticates a client, up to but excluding AuthenticationOk. Its last message may be left
// queued. An error is a *Refusal, a *proto.Error for a malformed message, the context's, or the
// connection's: io.EOF from a client that leaves to ask its user for the password.
func (a *Authenticator) Login(ctx context.Context, request Request) (Credential, error) {
	if a.admitsAll {
		return Credential{}, nil
	}
	rule := a.ruleFor(hba.Peer{
		Database: request.Database, User: request.User, Addr: request.Addr,
		TLS: request.TLS != nil, PhysicalReplication: request.PhysicalReplication,
	})
	if rule == nil {
		return Credential{}, request.unmatched()
	}
	attempt := attempt{Authenticator: a, Request: request, rule: rule}
	credential, err := attempt.run(ctx)
	if refusal, ok := errors.AsType[*Refusal](err); ok && a.rules != nil {
		refusal.Reason += fmt.Sprintf(" (%s:%d)", rule.File, rule.Line)
	}
	byPassword := rule.Method == hba.Plain || rule.Method == hba.MD5 || rule.Method == hba.SCRAM
	credential.matchedFile = err == nil && byPassword && !attempt.lookedUp
	return credential, err
}

func (a *attempt) run(ctx context.Context) (Credential, error) {
	if a.rule.Method == hba.Reject {
		return Credential{}, a.rejected()
	}
	// These come first, so that a client that fails them causes no lookup.
	if err := a.checkCertificate(); err != nil {
		return Credential{}, err
	}
	if err := a.checkPeer(); err != nil {
		return Credential{}, err
	}
	if a.rule.Method == hba.LDAP {
		return a.ldap(ctx)
	}
	if err := a.find(ctx); err != nil {
		return Credential{}, err
	}
	switch a.rule.Method {
	case hba.Trust, hba.Cert, hba.PeerMethod:
		if !a.known {
			return Credential{}, a.failed(a.whyUnknown())
		}
		return a.credential(), nil
	case hba.Plain:
		return a.plain(ctx)
	case hba.MD5:
		if a.useMD5() {
			return a.md5()
		}
	}
	return a.scram(ctx)
}

// find gets the user's secret from the auth file, or else by a lookup.
func (a *attempt) find(ctx context.Context) error {
	a.stored, a.known = a.secrets[a.User]
	if a.known || a.Lookup == nil {
		return nil
	}
	text, found, err := a.Lookup(ctx, a.User)
	if err != nil {
		reply := proto.Fatalf(proto.ConnectionFailure, `could not look up user "%s"`, a.User)
		if told, ok := errors.AsType[LookupError](err); ok {
			reply.Code = told.Code
			reply.Message = told.Summary + ": " + reply.Message
		}
		return &Refusal{reply.WithHint("The pooler's log has the reason."), err.Error()}
	}
	a.known, a.lookedUp = found, true
	if found && text != "" {
		a.stored = parseSecret(a.User, text)
		a.keyring.foundMD5.Store(a.stored.verifier == nil)
	}
	return nil
}

// useMD5 chooses between an md5 challenge and SCRAM. A user with no secret gets what others get.
func (a *attempt) useMD5() bool {
	switch {
	case !a.stored.empty():
		return a.stored.verifier == nil
	case a.lookedUp:
		return a.keyring.foundMD5.Load()
	}
	return !a.mostlyVerifiers
}

func (a *attempt) credential() Credential { return Credential{stored: a.stored, keyring: a.keyring} }

// Claim is a password that came in the clear, and not by PostgreSQL's protocol.
type Claim struct {
	User, Password string
	Database       string // Database is matched against the HBA rules.
	Addr           netip.Addr
}

// Verify reports whether the claim has the auth file's password of one of the admitted users. It is never laxer
// than Login without TLS, and also requires the password under trust and any. Every refusal costs one stretch.
func (a *Authenticator) Verify(ctx context.Context, claim Claim, admitted []string) bool {
	attempt := attempt{Authenticator: a, Request: Request{User: claim.User}, rule: &hba.Rule{Method: hba.Plain}}
	if slices.Contains(admitted, claim.User) && a.passwordSuffices(claim) {
		attempt.stored = a.secrets[claim.User]
	}
	_, err := attempt.checkPlain(ctx, plainSecret(claim.User, claim.Password))
	return err == nil
}

func (a *Authenticator) passwordSuffices(claim Claim) bool {
	rule := a.ruleFor(hba.Peer{Database: claim.Database, User: claim.User, Addr: claim.Addr})
	if rule == nil {
		return a.admitsAll
	}
	return slices.Contains([]hba.Method{hba.Trust, hba.Plain, hba.MD5, hba.SCRAM}, rule.Method) && !needsCertificate(rule)
}
