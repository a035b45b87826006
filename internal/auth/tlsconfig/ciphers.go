package tlsconfig

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A suite is a cipher suite of TLS 1.2 or older, with the OpenSSL keywords that select it.
type suite struct {
	id       uint16
	name     string
	keywords string
}

// suites lists what crypto/tls has, less RC4 and 3DES, which OpenSSL 3 also leaves out.
func suites() []suite {
	const (
		ephemeral = "kECDHE kEECDH ECDHE EECDH ECDH "
		ecdsa     = ephemeral + "aECDSA ECDSA "
		rsa       = ephemeral + "aRSA "
		static    = "kRSA RSA aRSA "

		aes128, aes256 = "AES AES128 ", "AES AES256 "
		gcm, chacha    = "AESGCM TLSv1.2", "CHACHA20 TLSv1.2"
		sha1, sha256   = "CBC SHA1 SHA ", "CBC SHA256 TLSv1.2"
		tls1, ssl3     = "TLSv1 TLSv1.0", "SSLv3" // These name the version that introduced the suite.
	)
	return []suite{
		{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, "ECDHE-ECDSA-AES128-GCM-SHA256", ecdsa + aes128 + gcm},
		{tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, "ECDHE-ECDSA-AES256-GCM-SHA384", ecdsa + aes256 + gcm},
		{tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-ECDSA-CHACHA20-POLY1305", ecdsa + chacha},
		{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA, "ECDHE-ECDSA-AES128-SHA", ecdsa + aes128 + sha1 + tls1},
		{tls.TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA, "ECDHE-ECDSA-AES256-SHA", ecdsa + aes256 + sha1 + tls1},
		{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256, "ECDHE-ECDSA-AES128-SHA256", ecdsa + aes128 + sha256},
		{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, "ECDHE-RSA-AES128-GCM-SHA256", rsa + aes128 + gcm},
		{tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, "ECDHE-RSA-AES256-GCM-SHA384", rsa + aes256 + gcm},
		{tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-RSA-CHACHA20-POLY1305", rsa + chacha},
		{tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA, "ECDHE-RSA-AES128-SHA", rsa + aes128 + sha1 + tls1},
		{tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA, "ECDHE-RSA-AES256-SHA", rsa + aes256 + sha1 + tls1},
		{tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256, "ECDHE-RSA-AES128-SHA256", rsa + aes128 + sha256},
		{tls.TLS_RSA_WITH_AES_128_GCM_SHA256, "AES128-GCM-SHA256", static + aes128 + gcm},
		{tls.TLS_RSA_WITH_AES_256_GCM_SHA384, "AES256-GCM-SHA384", static + aes256 + gcm},
		{tls.TLS_RSA_WITH_AES_128_CBC_SHA, "AES128-SHA", static + aes128 + sha1 + ssl3},
		{tls.TLS_RSA_WITH_AES_256_CBC_SHA, "AES256-SHA", static + aes256 + sha1 + ssl3},
		{tls.TLS_RSA_WITH_AES_128_CBC_SHA256, "AES128-SHA256", static + aes128 + sha256},
	}
}

const (
	everySuite = "ALL HIGH DEFAULT"
	noSuite    = "MEDIUM LOW EXP EXPORT EXPORT40 EXPORT56 NULL eNULL aNULL COMPLEMENTOFALL COMPLEMENTOFDEFAULT SSLv2 " +
		"MD5 SHA384 RC2 RC4 DES 3DES IDEA SEED CAMELLIA CAMELLIA128 CAMELLIA256 ARIA ARIA128 ARIA256 ARIAGCM AESCCM AESCCM8 " +
		"DH DHE EDH ADH AECDH kDH kDHE kEDH kDHr kDHd aDH kECDH kECDHr kECDHe aECDH DSS aDSS " +
		"PSK kPSK aPSK kDHEPSK kECDHEPSK kRSAPSK SRP kSRP aSRP KRB5 kGOST aGOST aGOST01 GOST94 GOST89MAC"
)

func cipherName(id uint16) string {
	for _, s := range suites() {
		if s.id == id {
			return s.name
		}
	}
	return tls.CipherSuiteName(id)
}

// parseCiphers reads an OpenSSL cipher list. It returns nil for the default of crypto/tls, which also decides the order.
func parseCiphers(list string) ([]uint16, error) {
	switch strings.ToLower(strings.TrimSpace(list)) {
	case "", "default", "secure", "normal", "fast":
		return nil, nil
	case "compat", "legacy", "insecure": // These are shortcuts of older PgBouncer releases.
		list = "ALL"
	}
	chosen, banned := map[uint16]bool{}, map[uint16]bool{}
	for _, item := range items(strings.ReplaceAll(list, "@", ":@")) {
		if slices.Contains([]string{"@STRENGTH", "@SECLEVEL=0", "@SECLEVEL=1"}, item) {
			continue
		}
		selected, err := selectSuites(strings.TrimLeft(item, "!-+"))
		if err != nil {
			return nil, err
		}
		for _, s := range selected {
			switch item[0] {
			case '!':
				banned[s.id] = true
			case '-':
				chosen[s.id] = false
			case '+': // This only reorders, and crypto/tls decides the order.
			default:
				chosen[s.id] = true
			}
		}
	}
	var ids []uint16
	for _, s := range suites() {
		if chosen[s.id] && !banned[s.id] {
			ids = append(ids, s.id)
		}
	}
	if ids == nil {
		return nil, errors.New("the list leaves no supported cipher: DHE, CCM, RC4 and 3DES are not; ECDHE+AESGCM is")
	}
	return ids, nil
}

// selectSuites returns the suites that have every one of the words joined by "+".
func selectSuites(words string) ([]suite, error) {
	selected := suites()
	for word := range strings.SplitSeq(words, "+") {
		if slices.Contains(strings.Fields(noSuite), word) { // Case matters here, because kECDHe is not kECDHE.
			return nil, nil
		}
		in := func(list string) bool {
			return slices.ContainsFunc(strings.Fields(list), func(w string) bool { return strings.EqualFold(w, word) })
		}
		has := func(s suite) bool {
			return in(everySuite) || in(s.name) || in(s.keywords) || in(tls.CipherSuiteName(s.id))
		}
		// A full name that we lack selects nothing. A keyword that we lack might have excluded something.
		isName := strings.ContainsAny(word, "-_")
		if !isName && !slices.ContainsFunc(suites(), has) {
			return nil, fmt.Errorf("%q is not a supported keyword: name ciphers, or use keywords such as ECDHE+AESGCM", word)
		}
		selected = slices.DeleteFunc(selected, func(s suite) bool { return !has(s) })
	}
	return selected, nil
}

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
	if len(names) == 0 || len(allowed) == len(suites13()) {
		return nil, nil
	}
	return allowed, nil
}

// isEmpty is true of a list of only CCM suites, which crypto/tls lacks.
func (a allowed13) isEmpty() bool { return a != nil && len(a) == 0 }

func (a allowed13) forbids(id uint16) bool {
	return a != nil && slices.Contains(suites13(), id) && !slices.Contains(a, id)
}

// check refuses a handshake that chose a forbidden suite.
func (a allowed13) check(state tls.ConnectionState) error {
	if a.forbids(state.CipherSuite) {
		return fmt.Errorf("the handshake settled on %s, which is not among the allowed TLS 1.3 ciphers", tls.CipherSuiteName(state.CipherSuite))
	}
	return nil
}

// filterHello removes the forbidden suites from a client's offer, so that crypto/tls picks an allowed one. That it chooses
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
