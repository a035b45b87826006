package tlsconfig

import (
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"pooler/internal/testlab/certtest"
)

func TestAWarningNamesTheCertificateThatNeedsRenewing(t *testing.T) {
	const day = 24 * time.Hour
	named := func(name string, options ...certtest.Option) *x509.Certificate {
		return certtest.NewCA(t, name, options...).X509
	}
	good, soon, expired := named("good", certtest.ExpiresIn(15*day)), named("soon", certtest.ExpiresIn(13*day)), named("old", certtest.Expired)
	early := named("early", func(c *x509.Certificate) { c.NotBefore = time.Now().Add(day) })
	for name, test := range map[string]struct {
		isCAFile     bool
		certificates []*x509.Certificate
		want         string
	}{
		"valid":                   {false, []*x509.Certificate{good}, ""},
		"nearly expired":          {false, []*x509.Certificate{soon}, `"CN=soon" expires soon`},
		"an expired intermediate": {false, []*x509.Certificate{soon, expired}, `"CN=old" expired on`},
		"not yet valid":           {false, []*x509.Certificate{early}, `"CN=early" is not valid before`},
		"a bundle":                {true, []*x509.Certificate{expired, soon, good}, `"CN=soon" expires soon`},
		"a renewed authority":     {true, []*x509.Certificate{expired, named("old")}, ""},
		"a future authority":      {true, []*x509.Certificate{good, early}, ""},
	} {
		got := Validity{"setting", "file", test.certificates, test.isCAFile}.Warning(time.Now())
		if !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
	if got := (Validity{certificates: []*x509.Certificate{good, expired}}).Expiry(); !got.Equal(expired.NotAfter) {
		t.Errorf("the chain expires at %v", got)
	}
}
