package auth

import (
	"crypto/x509"
	"fmt"
	"os/user"
	"strconv"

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
