//go:build linux

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"time"
)

const password = "benchmark"

// writeCertificate makes a self-signed one, which is its own key file.
func (h *harness) writeCertificate() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().AddDate(0, 0, 1)}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	encodedKey, keyErr := x509.MarshalPKCS8PrivateKey(key)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})...)
	return errors.Join(certificateErr, keyErr, os.WriteFile(filepath.Join(h.dir, certificateFile), text, 0o644))
}

// certificateFile is relative to the directory in which the poolers run.
const certificateFile = "tls.pem"

func tlsSettings() settings {
	return settings{"client_tls_sslmode": "require", "client_tls_cert_file": certificateFile, "client_tls_key_file": certificateFile}
}
