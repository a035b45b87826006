package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// readURL sets up one database and one user from a PostgreSQL URL.
// No error quotes any part of it: in a malformed URL, any part may be a piece of the password.
func (c *Config) readURL(text string) error {
	parameters, err := parseURL(strings.TrimSpace(text))
	if err != nil {
		return err
	}
	if err := parameters.complete(c.source.Environ); err != nil {
		return err
	}
	db := databaseScope().defaults()
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		if err := c.applyURLParameter(db, name, parameters[name]); err != nil {
			return err
		}
	}
	if err := parameters.setTLS(&c.ServerTLS); err != nil {
		return err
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

func (c *Config) applyURLParameter(db *Database, name, value string) error {
	meaning, known := urlMeanings()[name]
	switch {
	case !known:
		return errors.New("it may only have the parameters that libpq has, such as sslmode, options and connect_timeout")
	case value == "" || slices.Contains(meaning.harmless, value):
		return nil
	case meaning.refused:
		return fmt.Errorf("its %s asks for something that the pooler cannot do: leave it out", name)
	case meaning.ignored:
		c.parseWarnings = append(c.parseWarnings, fmt.Sprintf("the URL's %s has no effect", name))
		return nil
	}
	if meaning.respell != nil {
		value = meaning.respell(value)
	}
	var err error
	if meaning.global != "" {
		err = globalScope().set(&c.Settings, meaning.global, value)
	} else if meaning.ofDatabase {
		err = databaseScope().set(db, name, value)
	}
	if err != nil {
		return errors.New("its " + name + " is not valid")
	}
	return nil
}

// URLLogin returns the user and the database of a configuration that was made from a URL.
func (c *Config) URLLogin() (user string, db *Database) {
	return slices.Collect(maps.Keys(c.urlPasswords))[0], slices.Collect(maps.Values(c.Databases))[0]
}

const urlShape = "postgres://user:password@host:port/database"
