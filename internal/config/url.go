package config

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// readURL sets up one database and one user from a PostgreSQL URL.
// No error quotes any part of it: in a malformed URL, any part may be a piece of the password.
func (c *Config) readURL(text string) error {
	parts, err := urlParts(strings.TrimSpace(text))
	if err != nil {
		return err
	}
	settings := databaseScope()
	db := settings.defaults()
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		if parts[name] == "" {
			continue
		}
		if global, ok := urlTLSSettings()[name]; ok {
			err = globalScope().set(&c.Settings, global, parts[name])
		} else {
			err = settings.set(db, name, parts[name])
		}
		if err != nil {
			return errors.New("its " + name + " is not valid")
		}
	}
	if parts["sslrootcert"] == SystemRoots && parts["sslmode"] == "" { // as in libpq
		c.ServerTLS.Mode = SSLVerifyFull
	}
	if db.User == "" {
		return errors.New("it names no user: write " + urlShape)
	}
	if db.Password == "" {
		c.AuthType = AuthTrust
	}
	c.urlPasswords = map[string]string{db.User: db.Password}
	c.AdminUsers = []string{db.User}
	// Not a forced user: anyone whom POOLER_AUTH_FILE adds must reach the server as themselves.
	db.User, db.Password = "", ""
	return c.addDatabase(cmp.Or(db.DBName, fallbackName), db)
}

// URLLogin returns the user and the database of a configuration that was made from a URL.
func (c *Config) URLLogin() (user string, db *Database) {
	return slices.Collect(maps.Keys(c.urlPasswords))[0], slices.Collect(maps.Values(c.Databases))[0]
}

const urlShape = "postgres://user:password@host:port/database"

// urlTLSSettings gives the global setting that each of libpq's TLS parameters stands for.
func urlTLSSettings() map[string]string {
	return map[string]string{
		"sslmode": "server_tls_sslmode", "sslrootcert": "server_tls_ca_file",
		"sslcert": "server_tls_cert_file", "sslkey": "server_tls_key_file",
		"sslnegotiation": "server_tls_sslnegotiation", "channel_binding": "server_tls_channel_binding",
	}
}

// urlParts splits a URL into libpq's parameters. As in libpq, a query parameter overrides the same part.
func urlParts(text string) (map[string]string, error) {
	malformed := errors.New("write " + urlShape + ", with any of @ / ? # % or a space in the password percent-encoded")
	text, list := cutHosts(text)
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" ||
		u.Opaque != "" || u.Fragment != "" || strings.Contains(u.EscapedPath(), "@") {
		return nil, malformed
	}
	// A plus sign is itself to libpq, and a space to net/url.
	query, err := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B"))
	if err != nil {
		return nil, malformed
	}
	var hosts, ports []string
	for entry := range strings.SplitSeq(list, ",") {
		one, err := url.Parse("//" + entry)
		if err != nil {
			return nil, malformed
		}
		hosts = append(hosts, one.Hostname())
		ports = append(ports, cmp.Or(one.Port(), "5432"))
	}
	password, _ := u.User.Password()
	parts := map[string]string{
		"host": strings.Join(hosts, ","), "port": strings.Join(ports, ","), "dbname": strings.TrimPrefix(u.Path, "/"),
		"user": u.User.Username(), "password": password, "target_session_attrs": "",
	}
	for name := range urlTLSSettings() {
		parts[name] = ""
	}
	for name, values := range query {
		if _, known := parts[name]; !known {
			return nil, errors.New("it may only have the parameters " + strings.Join(slices.Sorted(maps.Keys(parts)), ", "))
		}
		parts[name] = values[len(values)-1]
	}
	return parts, nil
}

// cutHosts takes the list of hosts and ports out of a URL, since net/url reads only one.
func cutHosts(text string) (rest, list string) {
	scheme, tail, ok := strings.Cut(text, "://")
	if !ok {
		return text, ""
	}
	end := strings.IndexAny(tail+"/", "/?#")
	start := strings.LastIndex(tail[:end], "@") + 1
	return scheme + "://" + tail[:start] + tail[end:], tail[start:end]
}
