package tlsconfig

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"
)

// expiryNotice is how long before its end a certificate gets a warning. Automatic renewals come earlier than that.
const expiryNotice = 14 * 24 * time.Hour

// Validity is the certificates of one file that is in use.
type Validity struct {
	Setting, File string
	certificates  []*x509.Certificate
	IsAuthorities bool
}

// Validities lists the certificate file and the CA file, as far as they are in use.
func (o *origin) Validities() []Validity { return o.validities }

// Expiry is the earliest in the file, since an expired intermediate fails a handshake too.
func (v Validity) Expiry() time.Time { return slices.MinFunc(v.certificates, byExpiry).NotAfter }

func byExpiry(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }

// Warning describes the certificates that are not valid now, or soon will not be. It is empty if there are none, and
// changes only when their state does.
func (v Validity) Warning(now time.Time) string {
	var faulty []*x509.Certificate
	for _, c := range v.certificates {
		// An authority may be added ahead of its time, and one that has been renewed may stay in the file.
		early, late := !v.IsAuthorities && now.Before(c.NotBefore), c.NotAfter.Sub(now) < expiryNotice
		if early || late && (!v.IsAuthorities || !v.hasRenewed(c)) {
			faulty = append(faulty, c)
		}
	}
	if len(faulty) == 0 {
		return ""
	}
	// In a bundle, an authority that expired years ago must not hide the one that is about to.
	c := slices.MinFunc(faulty, byExpiry)
	if v.IsAuthorities {
		c = slices.MaxFunc(faulty, byExpiry)
	}
	state, at := "expires soon, on", c.NotAfter
	switch {
	case now.After(c.NotAfter):
		state = "expired on"
	case now.Before(c.NotBefore):
		state, at = "is not valid before", c.NotBefore
	}
	warning := fmt.Sprintf("%s %s: the certificate %q %s %s UTC", v.Setting, v.File, c.Subject, state, at.UTC().Format(time.DateTime))
	if len(faulty) > 1 {
		warning += fmt.Sprintf(" (%d in the file need renewing)", len(faulty))
	}
	return warning
}

func (v Validity) hasRenewed(old *x509.Certificate) bool {
	return slices.ContainsFunc(v.certificates, func(c *x509.Certificate) bool {
		return slices.Equal(c.RawSubject, old.RawSubject) && c.NotAfter.After(old.NotAfter)
	})
}
