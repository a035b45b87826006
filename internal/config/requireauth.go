package config

import (
	"errors"
	"slices"
	"strings"
)

// RequireAuth is libpq's require_auth: the methods that a server may ask for or, each after "!", may not.
// Empty allows all.
type RequireAuth string

// Allows takes one of libpq's names for a method.
func (r RequireAuth) Allows(method string) bool {
	items := strings.Split(string(r), ",")
	if r == "" || r[0] == '!' {
		return !slices.Contains(items, "!"+method)
	}
	return slices.Contains(items, method)
}

func requireAuth() kind[RequireAuth] {
	method := oneOf("none", "password", "md5", "scram-sha-256", "gss", "sspi", "oauth")
	return kind[RequireAuth]{
		name: "list", fromArray: listText,
		format: func(r RequireAuth) string { return string(r) },
		parse: func(text string) (RequireAuth, error) {
			items := strings.FieldsFunc(strings.ToLower(text), separatesItems)
			for _, item := range items {
				name, negated := strings.CutPrefix(item, "!")
				if _, err := method.parse(name); err != nil {
					return "", err
				}
				if negated != strings.HasPrefix(items[0], "!") {
					return "", errors.New("put ! before every method, or before none")
				}
			}
			return RequireAuth(strings.Join(items, ",")), nil
		},
	}
}
