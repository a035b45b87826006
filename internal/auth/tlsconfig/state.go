package tlsconfig

import (
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509"
	"strings"
)

// Describe names a connection's version, cipher and key exchange as OpenSSL does:
// TLSv1.3/TLS_AES_256_GCM_SHA384/ECDH=X25519.
func Describe(state tls.ConnectionState) string {
	text := strings.Replace(tls.VersionName(state.Version), " ", "v", 1) + "/" + cipherName(state.CipherSuite)
	if state.CurveID != 0 {
		text += "/ECDH=" + curveName(state.CurveID)
	}
	return text
}

// EndPoint is a certificate's tls-server-end-point channel binding (RFC 5929). It is nil for a signature that has no
// single hash function, such as Ed25519.
func EndPoint(certificate *x509.Certificate) []byte {
	switch certificate.SignatureAlgorithm {
	case x509.MD5WithRSA, x509.SHA1WithRSA, x509.ECDSAWithSHA1, x509.SHA256WithRSA, x509.SHA256WithRSAPSS, x509.ECDSAWithSHA256:
		sum := sha256.Sum256(certificate.Raw)
		return sum[:]
	case x509.SHA384WithRSA, x509.SHA384WithRSAPSS, x509.ECDSAWithSHA384:
		sum := sha512.Sum384(certificate.Raw)
		return sum[:]
	case x509.SHA512WithRSA, x509.SHA512WithRSAPSS, x509.ECDSAWithSHA512:
		sum := sha512.Sum512(certificate.Raw)
		return sum[:]
	}
	return nil
}
