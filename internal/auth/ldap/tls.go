package ldap

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"pooler/internal/config"
)

// ldapConf holds libldap's settings by their upper-case names.
type ldapConf map[string]string

// loadTLS runs for each check, so a renewed CA needs no reload. Later sources override earlier ones: the
// machine's ldap.conf, SSL_CERT_FILE, the LDAPCONF file, and variables such as LDAPTLS_CACERT.
func loadTLS() (*tls.Config, error) {
	conf := ldapConf{}
	for _, file := range []string{"/etc/openldap/ldap.conf", "/etc/ldap/ldap.conf"} {
		if err := conf.read(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if file := os.Getenv("SSL_CERT_FILE"); file != "" {
		conf["TLS_CACERT"] = file
	}
	if file := os.Getenv("LDAPCONF"); file != "" {
		if err := conf.read(file); err != nil {
			return nil, err
		}
	}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "LDAPTLS_") && value != "" {
			conf[strings.TrimPrefix(name, "LDAP")] = value
		}
	}
	return conf.tls()
}

func (c ldapConf) read(file string) error {
	text, err := config.ReadText(file)
	if err != nil {
		return err
	}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if i := strings.IndexAny(line, " \t"); i > 0 && line[0] != '#' {
			c[strings.ToUpper(line[:i])] = strings.TrimSpace(line[i:])
		}
	}
	return nil
}

func (c ldapConf) tls() (*tls.Config, error) {
	if check := c["TLS_CRLCHECK"]; c["TLS_CRLFILE"] != "" || check != "" && !strings.EqualFold(check, "none") {
		return nil, errors.New("TLS_CRLCHECK and TLS_CRLFILE are not supported")
	}
	tlsConfig := &tls.Config{MinVersion: tls.VersionTLS12}
	if c["TLS_PROTOCOL_MIN"] == "3.4" {
		tlsConfig.MinVersion = tls.VersionTLS13
	}
	if c["TLS_CERT"] != "" {
		pair, err := tls.LoadX509KeyPair(c["TLS_CERT"], c["TLS_KEY"])
		if err != nil {
			return nil, fmt.Errorf("TLS_CERT and TLS_KEY: %w", err)
		}
		tlsConfig.Certificates = []tls.Certificate{pair}
	}
	var err error
	switch level := strings.ToLower(c["TLS_REQCERT"]); level {
	case "never", "allow":
		tlsConfig.InsecureSkipVerify = true
	case "", "try", "demand", "hard":
		tlsConfig.RootCAs, err = c.roots()
	default:
		err = fmt.Errorf("TLS_REQCERT is %q: use never, allow, try, demand or hard", level)
	}
	return tlsConfig, err
}

// roots returns nil for the system's roots.
func (c ldapConf) roots() (*x509.CertPool, error) {
	file, dir := c["TLS_CACERT"], c["TLS_CACERTDIR"]
	if file == "" && dir == "" {
		return nil, nil
	}
	roots := x509.NewCertPool()
	if file != "" {
		text, err := config.ReadText(file)
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM([]byte(text)) {
			return nil, fmt.Errorf("%s holds no PEM certificate", file)
		}
	}
	if dir != "" {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			// Such directories hold other files too. Skipping one is safe, since it only trusts fewer authorities.
			if text, err := config.ReadText(filepath.Join(dir, entry.Name())); err == nil {
				roots.AppendCertsFromPEM([]byte(text))
			}
		}
	}
	return roots, nil
}
