package hba

import (
	"fmt"
	"slices"
)

const failsClosed = "a login that this line might cover is rejected, unless a later line admits it on terms that this one would accept"

func (r *reader) parseRule(l line, identities map[string][]identity) (*Rule, error) {
	rule := &Rule{File: l.file, Line: l.number}
	var err error
	rule.transport, err = r.parseTransport(&l)
	if err != nil {
		return nil, err
	}
	if err := parseNames(&l, "database", rule.databases.addDatabase); err != nil {
		return nil, err
	}
	if err := parseNames(&l, "user", rule.users.addUser); err != nil {
		return nil, err
	}
	for _, word := range []string{rule.databases.membership, rule.users.membership} {
		if word != "" {
			r.warn(l, "%q needs role membership, which only the server knows: %s", word, failsClosed)
		}
	}
	if rule.transport != overSocket {
		rule.addresses, rule.Remote, err = r.parseAddress(&l)
		if err != nil {
			return nil, err
		}
	}
	method, err := l.word("method")
	if err != nil {
		return nil, err
	}
	rule.Method, err = parseMethod(method, rule.transport)
	if err != nil {
		return nil, err
	}
	if rule.Method == "" {
		r.warn(l, "method %s is not available on this type of connection: logins that match this line are rejected", method)
		rule.Method = Reject
		return rule, nil
	}
	rule.Options, err = parseOptions(slices.Concat(l.fields...))
	if err != nil {
		return nil, err
	}
	if err := rule.applyOptions(); err != nil {
		return nil, err
	}
	r.attachMap(l, rule, identities)
	return rule, nil
}

func (r *reader) parseTransport(l *line) (transport, error) {
	word, err := l.word("connection type")
	if err != nil {
		return 0, err
	}
	switch word.text {
	case "local":
		return overSocket, nil
	case "host", "hostnogssenc":
		return overTCP | overTLS, nil
	case "hostssl":
		return overTLS, nil
	case "hostnossl":
		return overTCP, nil
	case "hostgssenc":
		r.warn(*l, "hostgssenc never matches, because GSSAPI encryption is not offered")
		return 0, nil
	case "include", "include_if_exists", "include_dir":
		return 0, fmt.Errorf("%s takes one name: put it in double quotes if it has spaces", word.text)
	}
	return 0, fmt.Errorf("unknown connection type %s: use local, host, hostssl or hostnossl", word)
}

func parseNames(l *line, what string, add func(token) error) error {
	words, err := l.list(what)
	if err != nil {
		return err
	}
	for _, word := range words {
		if err := add(word); err != nil {
			return err
		}
	}
	return nil
}

// parseMethod returns "" for a method that PostgreSQL has and that we cannot carry out.
func parseMethod(word token, over transport) (Method, error) {
	switch method := Method(word.text); method {
	case Reject, Trust, Plain, MD5, SCRAM, Cert, LDAP:
		return method, nil
	case "plain":
		return Plain, nil
	case PeerMethod, "ident": // on a Unix socket, PostgreSQL reads ident as peer
		if over == overSocket {
			return PeerMethod, nil
		}
		return "", nil
	case "gss", "sspi", "pam", "bsd", "radius", "oauth":
		return "", nil
	}
	return "", fmt.Errorf("unknown method %s: use trust, reject, scram-sha-256, md5, password, cert, peer or ldap", word)
}

func (r *reader) attachMap(l line, rule *Rule, identities map[string][]identity) {
	name, mapped := rule.Options["map"]
	if !mapped {
		return
	}
	if rule.Method != Cert && rule.Method != PeerMethod && rule.ClientCert != ClientCertVerifyFull {
		r.warn(l, "map has no effect with method %s", rule.Method)
		return
	}
	rule.identities = identities[name]
	if rule.identities == nil {
		r.warn(l, "auth_ident_file has no map %q: logins that match this line are rejected", name)
	}
}
