package auth

import (
	"context"
	"net/netip"
	"slices"

	"pooler/internal/auth/hba"
)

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
