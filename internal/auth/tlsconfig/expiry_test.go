package tlsconfig

import (
	"crypto/tls"
	"testing"
	"time"

	"pooler/internal/testlab/certtest"
)

func TestAChainExpiresWithItsFirstCertificateToDoSo(t *testing.T) {
	ca := certtest.NewCA(t, "root")
	good, chain := ca.Localhost(t).Pair(), ca.Localhost(t).Pair()
	chain[0].Certificate = append(chain[0].Certificate, ca.Issue(t, "old", certtest.Expired).Pair()[0].Certificate[0])
	got := Expiries(&Listener{Config: &tls.Config{Certificates: good}}, &Dialer{base: &tls.Config{Certificates: chain}})
	if !got["client_tls_cert_file"].Equal(good[0].Leaf.NotAfter) || got["server_tls_cert_file"].After(time.Now()) || len(got) != 2 {
		t.Errorf("got %v", got)
	}
	if got := Expiries(nil, nil); len(got) != 0 {
		t.Errorf("without TLS: got %v", got)
	}
}
