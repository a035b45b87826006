package tlsconfig

import (
	"crypto/tls"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pooler/internal/config"
	"pooler/internal/testlab/certtest"
)

func TestACipherListSelectsWhatOpenSSLSelects(t *testing.T) {
	if version, _ := exec.CommandContext(t.Context(), "openssl", "version").Output(); !strings.HasPrefix(string(version), "OpenSSL 3") {
		t.Skip("needs OpenSSL 3")
	}
	lists := []string{
		"HIGH:MEDIUM:+3DES:!aNULL", "EECDH+AESGCM:EDH+AESGCM", "HIGH:!SHA1:!kRSA@STRENGTH", "HIGH:-AES:AES128", "HIGH:!AES:AES128",
		"ECDHE-RSA-AES256-GCM-SHA384,DHE-RSA-AES256-GCM-SHA384 AES128-SHA", "AES256:+AES128", "ALL:!ECDHE+aRSA",
	}
	keywords := noSuite
	for _, s := range suites() {
		keywords += " " + s.keywords
	}
	for _, keyword := range slices.Compact(slices.Sorted(strings.FieldsSeq(keywords))) {
		lists = append(lists, "ALL:!"+keyword)
	}
	for _, list := range lists {
		output, _ := exec.CommandContext(t.Context(), "openssl", "ciphers", list).Output() // it fails if nothing is selected
		var want []uint16
		for _, s := range suites() {
			if slices.Contains(items(string(output)), s.name) {
				want = append(want, s.id)
			}
		}
		if got, err := parseCiphers(list); !slices.Equal(got, want) {
			t.Errorf("%s: got %x (%v), want %x", list, got, err, want)
		}
	}
}

func TestProtocolsAreARangeOfVersions(t *testing.T) {
	for list, want := range map[string][2]uint16{
		"":                 {tls.VersionTLS12, tls.VersionTLS13},
		"all":              {tls.VersionTLS10, tls.VersionTLS13},
		"TLSv1.1, tlsv1.2": {tls.VersionTLS11, tls.VersionTLS12},
		"!tlsv1.0":         {tls.VersionTLS11, tls.VersionTLS13},
		"secure:!tlsv1.3":  {tls.VersionTLS12, tls.VersionTLS12},
	} {
		if oldest, newest, err := parseProtocols(list); [2]uint16{oldest, newest} != want {
			t.Errorf("%q: got %x to %x, %v", list, oldest, newest, err)
		}
	}
}

func TestARestrictionThatCannotBeKeptIsRefused(t *testing.T) {
	ours := certtest.NewCA(t, "ca").Localhost(t)
	for settings, want := range map[config.TLS]string{
		{Protocols: "sslv3"}:           `client_tls_protocols: "sslv3"`,
		{Protocols: "tlsv1.1,tlsv1.3"}: "no gap",
		{Protocols: "!all"}:            "at least one",
		{Ciphers: "DHE+AESGCM"}:        "client_tls_ciphers: the list leaves no supported cipher",
		{Ciphers: "HIGH:!SHAA1"}:       `"SHAA1" is not a supported keyword`,
		{Ciphers: "HIGH:@SECLEVEL=3"}:  `"@SECLEVEL=3" is not a supported keyword`,
		{Ciphers13: "unknown"}:         "client_tls13_ciphers: failed to set",
		{Ciphers13: "TLS_AES_128_CCM_SHA256", Protocols: "tlsv1.3"}: "CCM is not supported",
		{ECDHCurve: "secp256k1"}:                                    `client_tls_ecdhcurve: "secp256k1"`,
		{Mode: config.SSLVerifyCA}:                                  "client_tls_ca_file",

		{Ciphers13: "TLS_AES_256_GCM_SHA384", ECDHCurve: "secp384r1"}: "needs X25519",
	} {
		_, err := ForClients(showing(ours, settings))
		expect(t, want, err, want)
	}
}
