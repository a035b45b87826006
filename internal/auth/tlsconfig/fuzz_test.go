package tlsconfig

import (
	"crypto/tls"
	"slices"
	"testing"
)

func FuzzNoLaterItemUndoesABannedCipher(f *testing.F) {
	f.Add("HIGH:!aNULL:-kRSA,+AES128 ECDHE+AESGCM@STRENGTH")
	f.Fuzz(func(t *testing.T, list string) {
		ids, err := parseCiphers("!AES128-SHA:" + list)
		if err == nil && (len(ids) == 0 || slices.Contains(ids, tls.TLS_RSA_WITH_AES_128_CBC_SHA)) {
			t.Fatalf("allowed %x", ids)
		}
	})
}

func FuzzAnAcceptedListLeavesSomethingToUse(f *testing.F) {
	for _, list := range []string{"!tlsv1.0,tlsv1.3 secure", "X25519:P-256", "TLS_AES_128_GCM_SHA256:tls_aes_128_ccm_sha256"} {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		if oldest, newest, err := parseProtocols(list); err == nil && !slices.IsSorted([]uint16{tls.VersionTLS10, oldest, newest, tls.VersionTLS13}) {
			t.Errorf("versions %x to %x", oldest, newest)
		}
		if ids, _ := parseCurves(list); slices.ContainsFunc(ids, func(id tls.CurveID) bool { return curves()[id] == nil }) {
			t.Errorf("curves %v", ids)
		}
		if allowed, _ := parseCiphers13(list); !slices.ContainsFunc(suites13(), func(id uint16) bool { return !allowed.forbids(id) }) {
			t.Error("no TLS 1.3 suite is left")
		}
	})
}
