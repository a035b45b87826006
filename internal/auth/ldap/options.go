package ldap

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	goldap "github.com/go-ldap/ldap/v3"
)

// New validates the options of an HBA line or of auth_ldap_options. It reads no file and dials nothing.
func New(options map[string]string) (*Directory, error) {
	for name := range options {
		// The others belong to an HBA line, and whoever holds that line enforces them.
		if !strings.HasPrefix(name, "ldap") && !slices.Contains([]string{"map", "clientcert", "clientname"}, name) {
			return nil, fmt.Errorf("unknown LDAP option %q", name)
		}
	}
	options = maps.Clone(options)
	d := &Directory{scope: goldap.ScopeWholeSubtree}
	if text, ok := options["ldapurl"]; ok {
		var err error
		d.scope, err = expandURL(text, options)
		if err != nil {
			return nil, fmt.Errorf("ldapurl: %w", err)
		}
	}
	if err := d.setServers(options); err != nil {
		return nil, err
	}
	if err := d.setMode(options); err != nil {
		return nil, err
	}
	return d, nil
}

// expandURL adds the options that ldap[s]://host[:port]/basedn[?attribute[?scope[?filter]]] stands for.
func expandURL(text string, options map[string]string) (scope int, err error) {
	malformed := errors.New("expected ldap[s]://host[:port]/basedn[?attribute[?scope[?filter]]]")
	address, query, _ := strings.Cut(strings.ReplaceAll(text, "#", "%23"), "?")
	u, err := url.Parse(address)
	parts := strings.Split(query, "?")
	if err != nil || u.Scheme == "" || u.Opaque != "" || u.User != nil || len(parts) > 3 {
		return 0, malformed // err would quote the URL, and any password in it.
	}
	var fields [3]string
	for i, part := range parts {
		fields[i], err = url.PathUnescape(part)
		if err != nil {
			return 0, malformed
		}
	}
	attribute, _, _ := strings.Cut(fields[0], ",")
	for name, value := range map[string]string{
		"ldapscheme": u.Scheme, "ldapserver": u.Hostname(), "ldapport": u.Port(),
		"ldapbasedn": strings.TrimPrefix(u.Path, "/"), "ldapsearchattribute": attribute, "ldapsearchfilter": fields[2],
	} {
		if value == "" {
			continue
		}
		if given, ok := options[name]; ok && given != value {
			return 0, fmt.Errorf("it contradicts %s", name)
		}
		options[name] = value
	}
	switch strings.ToLower(fields[1]) {
	case "", "base":
		return goldap.ScopeBaseObject, nil
	case "one", "onelevel":
		return goldap.ScopeSingleLevel, nil
	case "sub", "subtree":
		return goldap.ScopeWholeSubtree, nil
	}
	return 0, fmt.Errorf("the scope is %q: use base, one or sub", fields[1])
}

func (d *Directory) setServers(options map[string]string) error {
	port := goldap.DefaultLdapPort
	switch scheme := cmp.Or(options["ldapscheme"], "ldap"); scheme {
	case "ldap":
	case "ldaps":
		d.ldaps, port = true, goldap.DefaultLdapsPort
	default:
		return fmt.Errorf("the LDAP scheme is %q: use ldap or ldaps", scheme)
	}
	// PostgreSQL reads ldaptls=true as 0, and sends passwords in the clear.
	value := cmp.Or(options["ldaptls"], "0")
	if value != "0" && value != "1" {
		return fmt.Errorf("ldaptls is %q: use 1 or 0", value)
	}
	d.startTLS = value == "1"

	for server := range strings.FieldsSeq(options["ldapserver"]) {
		host, ownPort, err := net.SplitHostPort(server)
		if err != nil {
			host = strings.Trim(server, "[]")
		}
		if host == "" || strings.ContainsAny(server, "/,@") {
			return errors.New("ldapserver takes host names or addresses, separated by spaces")
		}
		text := cmp.Or(ownPort, options["ldapport"], port)
		if number, err := strconv.ParseUint(text, 10, 16); err != nil || number == 0 {
			return fmt.Errorf("the LDAP port is %q: use a number from 1 to 65535", text)
		}
		d.servers = append(d.servers, endpoint{host: host, port: text})
	}
	if len(d.servers) == 0 {
		return errors.New("LDAP needs ldapserver, or a host in ldapurl")
	}
	return nil
}

func (d *Directory) setMode(options map[string]string) error {
	has := func(name string) bool { _, ok := options[name]; return ok }
	if has("ldapprefix") || has("ldapsuffix") {
		search := []string{"ldapbasedn", "ldapbinddn", "ldapbindpasswd", "ldapsearchattribute", "ldapsearchfilter"}
		if i := slices.IndexFunc(search, has); i >= 0 {
			return fmt.Errorf("%s cannot be used with ldapprefix or ldapsuffix", search[i])
		}
		d.prefix, d.suffix = options["ldapprefix"], options["ldapsuffix"]
		return nil
	}
	if !has("ldapbasedn") {
		return errors.New("LDAP needs ldapbasedn, ldapprefix or ldapsuffix")
	}
	if has("ldapsearchattribute") && has("ldapsearchfilter") {
		return errors.New("ldapsearchattribute cannot be used with ldapsearchfilter")
	}
	d.baseDN, d.bindDN, d.bindPassword = options["ldapbasedn"], options["ldapbinddn"], options["ldapbindpasswd"]
	d.filter = cmp.Or(options["ldapsearchfilter"], cmp.Or(options["ldapsearchattribute"], "uid")+"="+placeholder)
	if !strings.HasPrefix(d.filter, "(") {
		d.filter = "(" + d.filter + ")"
	}
	if _, err := goldap.CompileFilter(d.filterFor("user")); err != nil {
		return fmt.Errorf("the LDAP search filter %q is malformed: %w", d.filter, err)
	}
	return nil
}
