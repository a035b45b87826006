package tlsconfig

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// allowed13 is the TLS 1.3 suites that may be used, for which crypto/tls has no setting. nil allows all.
type allowed13 []uint16

func suites13() []uint16 {
	return []uint16{tls.TLS_AES_128_GCM_SHA256, tls.TLS_AES_256_GCM_SHA384, tls.TLS_CHACHA20_POLY1305_SHA256}
}

func parseCiphers13(list string) (allowed13, error) {
	const choices = "TLS_AES_128_GCM_SHA256, TLS_AES_256_GCM_SHA384, TLS_CHACHA20_POLY1305_SHA256"
	names := items(strings.ToUpper(list))
	for _, name := range names {
		if !slices.Contains(items(choices+" TLS_AES_128_CCM_SHA256 TLS_AES_128_CCM_8_SHA256"), name) {
			return nil, fmt.Errorf("failed to set the TLSv1.3 cipher suites: %q is not one of %s", name, choices)
		}
	}
	allowed := slices.DeleteFunc(suites13(), func(id uint16) bool { return !slices.Contains(names, tls.CipherSuiteName(id)) })
	switch {
	case len(names) == 0, len(allowed) == len(suites13()):
		return nil, nil
	case len(allowed) == 0:
		return nil, errors.New("CCM is not supported: add one of " + choices)
	}
	return allowed, nil
}

func (a allowed13) forbids(id uint16) bool {
	return a != nil && slices.Contains(suites13(), id) && !slices.Contains(a, id)
}

// check is what enforces the list.
func (a allowed13) check(state tls.ConnectionState) error {
	if a.forbids(state.CipherSuite) {
		return fmt.Errorf("the handshake settled on %s, which is not among the allowed TLS 1.3 ciphers", tls.CipherSuiteName(state.CipherSuite))
	}
	return nil
}

// filterHello strikes the forbidden suites from a client's offer, so that crypto/tls picks an allowed one. That it chooses
// from this very slice is not documented: if that changes, check refuses the connection and a test fails.
// The handshake's transcript is of the bytes as sent, and is unaffected.
func (a allowed13) filterHello(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	const nullSuite = 0
	for i, id := range hello.CipherSuites {
		if a.forbids(id) {
			hello.CipherSuites[i] = nullSuite
		}
	}
	return nil, nil
}
