package tlsconfig

import (
	"strings"
	"testing"

	"pooler/internal/config"
	"pooler/internal/testlab/certtest"
)

func TestDialersThatShareACAFileShareOneReadOfIt(t *testing.T) {
	ca := certtest.NewCA(t, "root")
	var reader Reader
	one, err := reader.ForServers(config.TLS{Mode: config.SSLVerifyCA, CAFile: ca.CertFile})
	if err != nil {
		t.Fatal(err)
	}
	other, err := reader.ForServers(config.TLS{Mode: config.SSLVerifyFull, CAFile: ca.CertFile})
	if err != nil || one.roots == nil || one.roots != other.roots {
		t.Errorf("the roots are not shared: %v", err)
	}
}

func FuzzAChainThatIsCutInsideACertificateIsFoundOut(f *testing.F) {
	ca := certtest.NewCA(f, "root")
	chain := string(ca.CertPEM) + string(ca.CertPEM)
	f.Add(uint16(len(ca.CertPEM) + 1))
	f.Add(uint16(len(chain) - 5))
	f.Add(uint16(len(chain)))
	f.Fuzz(func(t *testing.T, length uint16) {
		text := chain[:int(length)%(len(chain)+1)]
		whole := text == "" || strings.HasSuffix(strings.TrimSpace(text), "-----END CERTIFICATE-----")
		if endsInsideBlock(text) == whole {
			t.Fatalf("wrong for %q", text)
		}
	})
}
