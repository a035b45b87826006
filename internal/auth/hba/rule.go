package hba

import (
	"maps"
	"net/netip"
)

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
	ClientCertVerifyCA              // a trusted certificate
	ClientCertVerifyFull            // whose name the rule also Admits
)

// Peer describes a login.
type Peer struct {
	Database, User           string
	Addr                     netip.Addr // zero: a Unix socket
	TLS, PhysicalReplication bool
}

// Rule is one line of an HBA file.
type Rule struct {
	File       string
	Line       int
	Method     Method
	Options    map[string]string // may hold an LDAP bind password
	ClientCert ClientCert
	UsesDN     bool // the certificate's name is its whole subject, not the common name
	Remote     bool // the address reaches beyond this machine

	transport  transport
	databases  names
	users      names
	addresses  addresses // nil for overSocket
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
	for _, entry := range r.identities {
		if entry.admits(systemUser, databaseUser) {
			return true
		}
	}
	return false
}
