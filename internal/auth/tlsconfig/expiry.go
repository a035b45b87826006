package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"time"
)

// Expiries says when the certificates that the pooler presents expire, by the setting that names each file. Either side
// may be nil.
func Expiries(clients *Listener, servers *Dialer) map[string]time.Time {
	expiries := map[string]time.Time{}
	if clients != nil {
		expiries["client_tls_cert_file"] = expiryOf(clients.Config.Certificates[0])
	}
	if servers != nil && servers.base != nil && len(servers.base.Certificates) > 0 {
		expiries["server_tls_cert_file"] = expiryOf(servers.base.Certificates[0])
	}
	return expiries
}

// expiryOf takes the earliest in the chain, since an expired intermediate fails a handshake too.
func expiryOf(pair tls.Certificate) time.Time {
	earliest := pair.Leaf.NotAfter
	for _, der := range pair.Certificate[1:] {
		intermediate, err := x509.ParseCertificate(der)
		if err == nil && intermediate.NotAfter.Before(earliest) {
			earliest = intermediate.NotAfter
		}
	}
	return earliest
}
