package hba

import (
	"maps"
	"net/netip"
	"slices"

	"pooler/internal/process/filewatch"
)

// Rules is an HBA file with its ident maps.
type Rules struct {
	rules    []*Rule
	warnings []string

	versions     filewatch.Versions
	unterminated []string
}

// Load reads both files and all that they include. identFile may be empty.
func Load(hbaFile, identFile string) (*Rules, error) {
	r := reader{versions: filewatch.Versions{}}
	identities, err := r.readIdentities(identFile)
	if err != nil {
		return nil, err
	}
	var rules []*Rule
	err = r.read(hbaFile, func(l line) error {
		rule, err := r.parseRule(l, identities)
		rules = append(rules, rule)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(rules) == 0 {
		r.warnings = append(r.warnings, hbaFile+": there are no rules, so every login is rejected")
	}
	return &Rules{rules: rules, warnings: r.warnings, versions: r.versions, unterminated: r.unterminated}, nil
}

// Match returns the first rule that applies to p, or nil.
//
// A line that only PostgreSQL could decide is passed over if that is safe either way. If not, the result
// is a Reject with that line's place.
func (r *Rules) Match(p Peer) *Rule {
	var found *Rule
	var undecided []*Rule
	for _, rule := range r.rules {
		applies := rule.applies(p)
		if applies == yes {
			found = rule
			break
		}
		if applies == maybe {
			undecided = append(undecided, rule)
		}
	}
	for _, rule := range undecided {
		if found == nil || !rule.admitsAllOf(found) {
			return &Rule{File: rule.File, Line: rule.Line, Method: Reject}
		}
	}
	return found
}

// All returns the rules in order.
func (r *Rules) All() []*Rule { return slices.Clone(r.rules) }

// Files has the version of each file and directory that was read, or looked for.
func (r *Rules) Files() filewatch.Versions { return maps.Clone(r.versions) }

// Unterminated lists the files whose last line has no line ending.
func (r *Rules) Unterminated() []string { return slices.Clone(r.unterminated) }

// Warnings describes, with file and line, what loaded but may not do what its author meant.
func (r *Rules) Warnings() []string { return slices.Clone(r.warnings) }

// Method is how a client must prove who it is.
type Method string

// The methods, as a file spells them.
const (
	Reject     Method = "reject"
	Trust      Method = "trust"
	Plain      Method = "password"
	MD5        Method = "md5"
	SCRAM      Method = "scram-sha-256"
	Cert       Method = "cert"
	PeerMethod Method = "peer"
	LDAP       Method = "ldap"
)

// ClientCert is what a rule asks of the client's certificate, on top of its method.
type ClientCert int

// The values of the clientcert option. The method Cert implies ClientCertVerifyFull.
const (
	ClientCertNone       ClientCert = iota
	ClientCertVerifyCA              // ClientCertVerifyCA requires a trusted certificate.
	ClientCertVerifyFull            // ClientCertVerifyFull also requires a name that the rule Admits.
)

// Peer describes a login.
type Peer struct {
	Database, User           string
	Addr                     netip.Addr // Addr is zero on a Unix socket.
	TLS, PhysicalReplication bool
}

// Rule is one line of an HBA file.
type Rule struct {
	File       string
	Line       int
	Method     Method
	Options    map[string]string // Options may hold an LDAP bind password.
	ClientCert ClientCert
	UsesDN     bool // UsesDN means that the certificate's name is its whole subject, not the common name.
	Remote     bool // Remote means that the address reaches beyond this machine.

	transport  transport
	databases  names
	users      names
	addresses  addresses // addresses is nil for overSocket.
	identities []identity
}

// transport is a set of ways to connect.
type transport int

const (
	overSocket transport = 1 << iota
	overTCP
	overTLS
)

func (p Peer) transport() transport {
	switch {
	case !p.Addr.IsValid():
		return overSocket
	case p.TLS:
		return overTLS
	}
	return overTCP
}

func (r *Rule) applies(p Peer) matchResult {
	if r.transport&p.transport() == 0 {
		return no
	}
	database := matchIf(r.databases.replication)
	if !p.PhysicalReplication {
		database = r.databases.match(p.Database, p.User)
	}
	named := min(database, r.users.match(p.User, p.User))
	if named == no || r.addresses == nil {
		return named
	}
	return min(named, r.addresses(p.Addr.Unmap().AsSlice()))
}

// admitsAllOf says whether everyone who satisfies other would satisfy r too.
func (r *Rule) admitsAllOf(other *Rule) bool {
	return r.Method == Trust && r.ClientCert == ClientCertNone ||
		r.Method == other.Method && maps.Equal(r.Options, other.Options)
}

// Admits says whether the name that the system or a certificate vouches for may log in as databaseUser:
// by the rule's map if it has one, and else only under the same name.
func (r *Rule) Admits(systemUser, databaseUser string) bool {
	if systemUser == "" {
		return false
	}
	if _, mapped := r.Options["map"]; !mapped {
		return systemUser == databaseUser
	}
	return slices.ContainsFunc(r.identities, func(entry identity) bool { return entry.admits(systemUser, databaseUser) })
}
