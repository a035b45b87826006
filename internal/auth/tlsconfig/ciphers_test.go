package tlsconfig

import (
	"crypto/tls"
	"testing"

	"pooler/internal/config"
)

func TestAnOlderShortcutAllowsEveryCipher(t *testing.T) {
	for _, shortcut := range []string{"compat", "Legacy", "insecure"} {
		ids, err := parseCiphers(shortcut)
		if err != nil || len(ids) != len(suites()) {
			t.Errorf("%s: %d ciphers, %v", shortcut, len(ids), err)
		}
	}
}

func TestOnlyCCMCiphersTurnTLS13Off(t *testing.T) {
	for ciphers, want := range map[string]uint16{
		"TLS_AES_128_CCM_8_SHA256 TLS_AES_128_CCM_SHA256": tls.VersionTLS12,
		"TLS_AES_128_CCM_SHA256:TLS_AES_256_GCM_SHA384":   tls.VersionTLS13,
	} {
		dialer, err := ForServers(config.TLS{Mode: config.SSLRequire, Ciphers13: ciphers})
		if err != nil {
			t.Fatal(err)
		}
		if got := dialer.Config("db").MaxVersion; got != want {
			t.Errorf("%s: the newest version is %s", ciphers, tls.VersionName(got))
		}
	}
}
