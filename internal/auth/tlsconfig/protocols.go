package tlsconfig

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"unicode"
)

// items splits any of the settings' lists.
func items(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ':' || r == ',' || unicode.IsSpace(r) })
}

// parseProtocols reads names that add versions, or after "!" take them away.
func parseProtocols(list string) (oldest, newest uint16, err error) {
	const all, secure = 0b1111, 0b1100 // bit n is TLS 1.n
	known := map[string]uint{
		"tlsv1.0": 1, "tlsv1.1": 1 << 1, "tlsv1.2": 1 << 2, "tlsv1.3": 1 << 3,
		"all": all, "legacy": all, "tlsv1": all, "secure": secure, "default": secure,
	}
	var set uint
	for i, item := range items(cmp.Or(list, "secure")) {
		name, removes := strings.CutPrefix(strings.ToLower(item), "!")
		versions, ok := known[name]
		switch {
		case !ok:
			return 0, 0, fmt.Errorf("%q is not one of tlsv1.0, tlsv1.1, tlsv1.2, tlsv1.3, secure, all", item)
		case !removes:
			set |= versions
		case i == 0:
			set = all &^ versions
		default:
			set &^= versions
		}
	}
	first, last := bits.TrailingZeros(set), bits.Len(set)-1
	if set == 0 || bits.OnesCount(set) != last-first+1 {
		return 0, 0, errors.New("allow at least one version, and leave no gap between versions")
	}
	return tls.VersionTLS10 + uint16(first), tls.VersionTLS10 + uint16(last), nil
}

// curves gives each group's names, OpenSSL's own first.
func curves() map[tls.CurveID][]string {
	return map[tls.CurveID][]string{
		tls.X25519:             {"X25519"},
		tls.CurveP256:          {"prime256v1", "secp256r1", "P-256"},
		tls.CurveP384:          {"secp384r1", "P-384"},
		tls.CurveP521:          {"secp521r1", "P-521"},
		tls.X25519MLKEM768:     {"X25519MLKEM768"},
		tls.SecP256r1MLKEM768:  {"SecP256r1MLKEM768"},
		tls.SecP384r1MLKEM1024: {"SecP384r1MLKEM1024"},
	}
}

func curveName(id tls.CurveID) string {
	if names := curves()[id]; names != nil {
		return names[0]
	}
	return id.String()
}

// parseCurves returns nil for the default.
func parseCurves(list string) (ids []tls.CurveID, _ error) {
	switch strings.ToLower(strings.TrimSpace(list)) {
	case "auto", "none": // With none, PgBouncer leaves the choice to OpenSSL.
		return nil, nil
	}
	byName := map[string]tls.CurveID{}
	for id, names := range curves() {
		for _, name := range names {
			byName[strings.ToLower(name)] = id
		}
	}
	for _, name := range items(list) {
		id, ok := byName[strings.ToLower(name)]
		if !ok {
			return nil, fmt.Errorf("%q is not one of auto, X25519MLKEM768, X25519, prime256v1, secp384r1, secp521r1", name)
		}
		ids = append(ids, id)
	}
	return ids, nil
}
