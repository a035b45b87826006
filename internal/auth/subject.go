package auth

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

// distinguishedName writes a subject as `openssl x509 -nameopt RFC2253` does, since ident files
// are written for PostgreSQL. Go's own form differs. It is empty if the subject cannot be read.
func distinguishedName(rawSubject []byte) string {
	var sequence pkix.RDNSequence
	if _, err := asn1.Unmarshal(rawSubject, &sequence); err != nil {
		return ""
	}
	var parts []string
	for _, set := range slices.Backward(sequence) {
		var attributes []string
		for _, attribute := range slices.Backward(set) {
			value, ok := attribute.Value.(string)
			if !ok {
				return ""
			}
			attributes = append(attributes, attributeName(attribute.Type.String())+"="+escapeAttribute(value))
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ",")
}

func escapeAttribute(value string) string {
	var escaped []byte
	for i, b := range []byte(value) {
		switch {
		case b < ' ' || b > '~':
			escaped = fmt.Appendf(escaped, `\%02X`, b)
		case strings.IndexByte(`,+"\<>;`, b) >= 0, i == 0 && b == '#', b == ' ' && (i == 0 || i == len(value)-1):
			escaped = append(escaped, '\\', b)
		default:
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}

func attributeName(oid string) string {
	names := map[string]string{
		"2.5.4.3": "CN", "2.5.4.4": "SN", "2.5.4.5": "serialNumber", "2.5.4.6": "C", "2.5.4.7": "L",
		"2.5.4.8": "ST", "2.5.4.9": "street", "2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.12": "title",
		"2.5.4.17": "postalCode", "2.5.4.42": "GN", "1.2.840.113549.1.9.1": "emailAddress",
		"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
	}
	if name, ok := names[oid]; ok {
		return name
	}
	return oid
}
