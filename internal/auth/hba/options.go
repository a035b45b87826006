package hba

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ParseOptions reads the name=value pairs of auth_ldap_options, written as at the end of an HBA line.
func ParseOptions(text string) (map[string]string, error) {
	fields, comment, err := split(text)
	if err != nil {
		return nil, err
	}
	if comment != "" {
		return nil, errors.New("a value that holds # must be in double quotes")
	}
	options, err := parseOptions(slices.Concat(fields...))
	for name := range options {
		if !strings.HasPrefix(name, "ldap") {
			return nil, fmt.Errorf("%s works only in auth_hba_file", name)
		}
	}
	return options, err
}

func parseOptions(words field) (map[string]string, error) {
	options := map[string]string{}
	for i, word := range words {
		name, value, ok := strings.Cut(word.text, "=")
		if ok && knownOption(name) {
			options[name] = value
			continue
		}
		label := word.String()
		if _, secret := options["ldapbindpasswd"]; secret {
			label = fmt.Sprintf("number %d", i+1) // it may be the rest of the password
		}
		return nil, fmt.Errorf("unknown option %s: write name=value, with double quotes around a value that has spaces or commas", label)
	}
	return options, nil
}

func knownOption(name string) bool {
	switch name {
	case "map", "clientcert", "clientname",
		"ldapurl", "ldapserver", "ldapport", "ldapscheme", "ldaptls", "ldapprefix", "ldapsuffix",
		"ldapbasedn", "ldapbinddn", "ldapbindpasswd", "ldapsearchattribute", "ldapsearchfilter":
		return true
	}
	return false
}

// applyOptions leaves the values of the LDAP options to the package that uses them.
func (r *Rule) applyOptions() error {
	if r.Method == Cert {
		r.ClientCert = ClientCertVerifyFull
	}
	for _, name := range slices.Sorted(maps.Keys(r.Options)) {
		switch value := r.Options[name]; {
		case strings.HasPrefix(name, "ldap") && r.Method != LDAP:
			return fmt.Errorf("%s needs the method ldap", name)
		case strings.HasPrefix(name, "client") && r.transport != overTLS:
			return fmt.Errorf("%s needs the connection type hostssl", name)
		case name == "clientcert":
			if err := r.setClientCert(value); err != nil {
				return err
			}
		case name == "clientname" && value != "CN" && value != "DN":
			return fmt.Errorf("clientname is %q: use CN or DN", value)
		case name == "clientname":
			r.UsesDN = value == "DN"
		}
	}
	return nil
}

// setClientCert also takes the values of PostgreSQL 13 and older. None weakens the method cert, which checks the name.
func (r *Rule) setClientCert(value string) error {
	switch value {
	case "verify-full":
		r.ClientCert = ClientCertVerifyFull
	case "verify-ca", "1":
		if r.Method != Cert {
			r.ClientCert = ClientCertVerifyCA
		}
	case "no-verify", "0":
		if r.Method == Cert {
			return fmt.Errorf("clientcert is %q, but the method cert needs a certificate", value)
		}
	default:
		return fmt.Errorf("clientcert is %q: use verify-full or verify-ca", value)
	}
	return nil
}
