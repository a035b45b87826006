package auth

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"pooler/internal/auth/hba"
	"pooler/internal/proto"
)

func needsCertificate(rule *hba.Rule) bool {
	return rule.Method == hba.Cert || rule.ClientCert != hba.ClientCertNone
}

// checkCertificate applies the method cert and the option clientcert.
func (a *attempt) checkCertificate() error {
	if !needsCertificate(a.rule) {
		return nil
	}
	if a.TLS == nil || len(a.TLS.VerifiedChains) == 0 {
		reply := proto.Fatalf(proto.InvalidAuthorization, "connection requires a valid client certificate")
		return &Refusal{reply, "the client showed no certificate that client_tls_ca_file vouches for"}
	}
	if a.rule.Method != hba.Cert && a.rule.ClientCert != hba.ClientCertVerifyFull {
		return nil
	}
	return a.checkIdentity("the certificate's name", certificateName(a.TLS.VerifiedChains[0][0], a.rule.UsesDN))
}

func certificateName(certificate *x509.Certificate, distinguished bool) string {
	if distinguished {
		return distinguishedName(certificate.RawSubject)
	}
	// PostgreSQL takes the first common name, and Subject.CommonName is the last.
	for _, attribute := range certificate.Subject.Names {
		if attributeName(attribute.Type.String()) == "CN" {
			name, _ := attribute.Value.(string)
			return name
		}
	}
	return ""
}

// checkPeer applies the method peer.
func (a *attempt) checkPeer() error {
	if a.rule.Method != hba.PeerMethod {
		return nil
	}
	if a.Addr.IsValid() || a.PeerUID == nil {
		return a.failed("peer authentication needs a Unix socket")
	}
	uid, err := a.PeerUID()
	if err != nil {
		return a.failed("could not get peer credentials: " + err.Error())
	}
	systemUser, err := user.LookupId(strconv.FormatUint(uint64(uid), 10))
	if err != nil {
		return a.failed("could not look up the peer's name: " + err.Error())
	}
	return a.checkIdentity("the system user", systemUser.Username)
}

func (a *attempt) checkIdentity(what, name string) error {
	if name == "" || !a.rule.Admits(name, a.User) {
		return a.failed(fmt.Sprintf("%s %q is not the user's, nor mapped to it", what, name))
	}
	return nil
}

// distinguishedName writes a subject as `openssl x509 -nameopt RFC2253` does, since ident files
// are written for PostgreSQL. Go's own form differs. It is empty if the subject cannot be read.
func distinguishedName(rawSubject []byte) string {
	var sequence pkix.RDNSequence
	if _, err := asn1.Unmarshal(rawSubject, &sequence); err != nil {
		return ""
	}
	var parts []string
	for _, set := range slices.Backward(sequence) {
		var attributes []string
		for _, attribute := range slices.Backward(set) {
			value, ok := attribute.Value.(string)
			if !ok {
				return ""
			}
			attributes = append(attributes, attributeName(attribute.Type.String())+"="+escapeAttribute(value))
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ",")
}

func escapeAttribute(value string) string {
	var escaped []byte
	for i, b := range []byte(value) {
		switch {
		case b < ' ' || b > '~':
			escaped = fmt.Appendf(escaped, `\%02X`, b)
		case strings.IndexByte(`,+"\<>;`, b) >= 0, i == 0 && b == '#', b == ' ' && (i == 0 || i == len(value)-1):
			escaped = append(escaped, '\\', b)
		default:
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}

func attributeName(oid string) string {
	names := map[string]string{
		"2.5.4.3": "CN", "2.5.4.4": "SN", "2.5.4.5": "serialNumber", "2.5.4.6": "C", "2.5.4.7": "L",
		"2.5.4.8": "ST", "2.5.4.9": "street", "2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.12": "title",
		"2.5.4.17": "postalCode", "2.5.4.42": "GN", "1.2.840.113549.1.9.1": "emailAddress",
		"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
	}
	return cmp.Or(names[oid], oid)
}
