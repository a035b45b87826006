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
	db, settings := databaseScope().defaults(), databaseScope()
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		if parts[name] != "" && settings.set(db, name, parts[name]) != nil {
			return errors.New("its " + name + " is not valid")
		}
	}
	if db.User == "" {
		return errors.New("it names no user: write " + urlShape)
	}
	if db.Password == "" {
		c.AuthType = AuthTrust
	}
	c.Passwords[db.User] = db.Password
	c.AdminUsers = []string{db.User}
	// Not a forced user: anyone whom POOLER_AUTH_FILE adds must reach the server as themselves.
	db.User, db.Password = "", ""
	return c.addDatabase(cmp.Or(db.DBName, fallbackName), db)
}

const urlShape = "postgres://user:password@host:port/database"

// urlParts splits a URL into database settings. As in libpq, a query parameter overrides the same part.
func urlParts(text string) (map[string]string, error) {
	malformed := errors.New("write " + urlShape + ", with any of @ / ? # % or a space in the password percent-encoded")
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
	password, _ := u.User.Password()
	parts := map[string]string{
		"host": u.Hostname(), "port": u.Port(), "dbname": strings.TrimPrefix(u.Path, "/"),
		"user": u.User.Username(), "password": password,
	}
	for name, values := range query {
		value := values[len(values)-1]
		_, isPart := parts[name]
		switch {
		case isPart:
			parts[name] = value
		case name != "sslmode":
			return nil, errors.New("it may only have the parameters host, port, dbname, user, password and sslmode")
		case !slices.Contains([]string{"disable", "allow", "prefer"}, value):
			return nil, errors.New("sslmode must be disable, allow or prefer: TLS to the server is not supported")
		}
	}
	return parts, nil
}
