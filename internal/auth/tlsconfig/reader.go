package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"strings"

	"pooler/internal/config"
	"pooler/internal/process/filewatch"
)

// Reader reads each file once, however many databases name it. The zero value is ready, for one goroutine.
type Reader struct {
	// Unattended refuses a chain that stops inside a certificate, since nobody has said that the file is complete.
	Unattended bool

	pairs       map[[3]string]*parsed[tls.Certificate]
	authorities map[string]*parsed[*x509.CertPool]
}

// parsed is the outcome of reading a CA file, or a certificate with its key.
type parsed[T any] struct {
	value        T
	err          error
	files        filewatch.Versions
	certificates []*x509.Certificate
}

// origin is the files that a Listener or a Dialer was made from.
type origin struct {
	files      filewatch.Versions
	validities []Validity
}

// Files has the versions of the certificate, key and CA files that are in use.
func (o *origin) Files() filewatch.Versions { return o.files }

func (o *origin) add(files filewatch.Versions, validity Validity) {
	if o.files == nil {
		o.files = filewatch.Versions{}
	}
	maps.Copy(o.files, files)
	o.validities = append(o.validities, validity)
}

func (r *Reader) pair(side string, settings config.TLS, into *origin) (tls.Certificate, error) {
	key := [3]string{side, settings.CertFile, settings.KeyFile}
	p := r.pairs[key]
	if p == nil {
		p = &parsed[tls.Certificate]{files: filewatch.Versions{}}
		p.files.Note(settings.CertFile)
		p.files.Note(settings.KeyFile)
		p.value, p.err = r.readPair(side, settings)
		for _, der := range p.value.Certificate {
			if certificate, err := x509.ParseCertificate(der); err == nil {
				p.certificates = append(p.certificates, certificate)
			}
		}
		if r.pairs == nil {
			r.pairs = map[[3]string]*parsed[tls.Certificate]{}
		}
		r.pairs[key] = p
	}
	if p.err == nil {
		into.add(p.files, Validity{side + "_tls_cert_file", settings.CertFile, p.certificates, false})
	}
	return p.value, p.err
}

func (r *Reader) readPair(side string, settings config.TLS) (tls.Certificate, error) {
	chain, err := config.ReadText(settings.CertFile)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s_tls_cert_file: %w", side, err)
	}
	if r.Unattended && endsInsideBlock(chain) {
		return tls.Certificate{}, fmt.Errorf("%s_tls_cert_file: %s is cut short", side, settings.CertFile)
	}
	key, err := config.ReadText(settings.KeyFile)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s_tls_key_file: %w", side, err)
	}
	pair, err := tls.X509KeyPair([]byte(chain), []byte(key))
	switch {
	case err == nil:
		return pair, nil
	case strings.Contains(key, "ENCRYPTED"):
		return pair, fmt.Errorf("%s_tls_key_file: %s has a passphrase: remove it with openssl pkey", side, settings.KeyFile)
	}
	return pair, fmt.Errorf("%s_tls_cert_file %s with %[1]s_tls_key_file %[3]s: %w", side, settings.CertFile, settings.KeyFile, err)
}

// endsInsideBlock finds what pem.Decode skips in silence.
func endsInsideBlock(text string) bool {
	block, rest := pem.Decode([]byte(text))
	for block != nil {
		block, rest = pem.Decode(rest)
	}
	return strings.Contains("\n"+string(rest), "\n-")
}

func (r *Reader) roots(side, file string, into *origin) (*x509.CertPool, error) {
	p := r.authorities[file]
	if p == nil {
		p = &parsed[*x509.CertPool]{value: x509.NewCertPool(), files: filewatch.Versions{}}
		p.files.Note(file)
		p.certificates, p.err = r.readAuthorities(file)
		for _, authority := range p.certificates {
			p.value.AddCert(authority)
		}
		if r.authorities == nil {
			r.authorities = map[string]*parsed[*x509.CertPool]{}
		}
		r.authorities[file] = p
	}
	if p.err != nil {
		return nil, fmt.Errorf("%s_tls_ca_file: %w", side, p.err)
	}
	into.add(p.files, Validity{side + "_tls_ca_file", file, p.certificates, true})
	return p.value, nil
}

// readAuthorities fails on a damaged certificate, which CertPool.AppendCertsFromPEM would skip in silence.
func (r *Reader) readAuthorities(file string) (authorities []*x509.Certificate, _ error) {
	if file == "" {
		return nil, errors.New("it must be set for this sslmode")
	}
	text, err := config.ReadText(file)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "X509 CRL":
			return nil, fmt.Errorf("%s holds a revocation list, and those are not supported", file)
		case "CERTIFICATE":
			authority, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, fmt.Errorf("%s: certificate %d: %w", file, len(authorities)+1, err)
			}
			authorities = append(authorities, authority)
		}
	}
	if len(authorities) == 0 {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", file)
	}
	if len(authorities) != strings.Count(text, "-----BEGIN CERTIFICATE-----") || r.Unattended && endsInsideBlock(text) {
		return nil, fmt.Errorf("%s holds a certificate that is cut short, or not on lines of its own", file)
	}
	return authorities, nil
}
