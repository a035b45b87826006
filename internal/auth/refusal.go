package auth

import (
	"fmt"
	"strings"

	"pooler/internal/auth/hba"
	"pooler/internal/auth/scram"
	"pooler/internal/proto"
)

// Refusal is a login that failed. It unwraps to Reply, which the caller sends.
type Refusal struct {
	Reply  *proto.Error // Reply is sent to the client.
	Reason string       // Reason is the true cause, and goes only to the log.
}

// saslFailed is what PgBouncer says of a failed SCRAM login, and so what log filters look for.
const saslFailed = "SASL authentication failed"

func (r *Refusal) Error() string {
	text := r.Reply.Message + ": " + r.Reason
	if strings.HasPrefix(r.Reply.Detail, saslFailed) {
		return saslFailed + ": " + text
	}
	return text
}

func (r *Refusal) Unwrap() error { return r.Reply }

// failed refuses with a reply that depends on the method alone.
func (a *attempt) failed(reason string) error {
	switch a.rule.Method {
	case hba.Trust:
		reply := failure(`"trust"`, a.User)
		reply.Detail = "There is no such user." // trust has no other way to fail
		return &Refusal{reply.WithHint("List the user in auth_file."), reason}
	case hba.Cert:
		return &Refusal{failure("certificate", a.User), reason}
	case hba.PeerMethod:
		return &Refusal{failure("Peer", a.User), reason}
	case hba.LDAP:
		return &Refusal{failure("LDAP", a.User), reason}
	}
	reply := failure("password", a.User)
	reply.Code = proto.InvalidPassword
	if a.rule.Method == hba.SCRAM {
		reply.Detail = saslFailed + "." // Under md5 this would reveal the kind of the stored secret.
	}
	return &Refusal{reply, reason}
}

func failure(method, user string) *proto.Error {
	return proto.Fatalf(proto.InvalidAuthorization, `%s authentication failed for user "%s"`, method, user)
}

func (a *attempt) whyUnknown() string {
	if a.lookedUp {
		return "no such user: neither auth_file nor auth_query has it"
	}
	return "no such user: the user is not in auth_file"
}

func (a *attempt) wrongPassword() error {
	reason := "the password is wrong"
	switch s := a.stored; {
	case !a.known:
		reason = a.whyUnknown()
	case s.empty() && a.lookedUp:
		reason = "auth_query gave no password: the user has none, or it has expired"
	case s.empty():
		reason = "the user's password in auth_file is empty"
	case s.password == "" && s.verifier == nil && a.rule.Method == hba.SCRAM:
		reason = "only an md5 hash is stored, which cannot check a SCRAM login"
	case s.password == "" && s.verifier == nil:
		reason = "the password is wrong, or the stored md5 hash was made for another user name"
	case strings.HasPrefix(s.password, scram.Mechanism+"$"):
		reason = "the stored SCRAM verifier is malformed, so it counts as a plain password"
	}
	return a.failed(reason)
}

func (r Request) unmatched() error {
	format := "no pg_hba.conf entry for %s"
	if r.PhysicalReplication {
		format = "no pg_hba.conf entry for replication connection from %s"
	}
	return r.hbaRefusal(format, "no rule of auth_hba_file matches")
}

func (r Request) rejected() error {
	format := "pg_hba.conf rejects connection for %s"
	if r.PhysicalReplication {
		format = "pg_hba.conf rejects replication connection for %s"
	}
	return r.hbaRefusal(format, "the method is reject")
}

func (r Request) hbaRefusal(format, reason string) error {
	host, database, encryption := "[local]", "", "no encryption"
	if r.Addr.IsValid() {
		host = r.Addr.Unmap().String()
	}
	if !r.PhysicalReplication {
		database = fmt.Sprintf(`database "%s", `, r.Database)
	}
	if r.TLS != nil {
		encryption = "SSL encryption"
	}
	who := fmt.Sprintf(`host "%s", user "%s", %s%s`, host, r.User, database, encryption)
	reply := proto.Fatalf(proto.InvalidAuthorization, format, who)
	return &Refusal{reply.WithHint("The file is the pooler's auth_hba_file, not the server's."), reason}
}
