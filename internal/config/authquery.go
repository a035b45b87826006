package config

import "strings"

// DefaultAuthQuery is PgBouncer's.
const DefaultAuthQuery = "SELECT rolname, CASE WHEN rolvaliduntil < now() THEN NULL ELSE rolpassword END " +
	"FROM pg_authid WHERE rolname=$1 AND rolcanlogin"

// These leave no name or operator to search_path, which a database's owner can set.
const (
	authIDQuery = "SELECT rolname, CASE WHEN rolvaliduntil OPERATOR(pg_catalog.<) pg_catalog.now() THEN NULL ELSE rolpassword END " +
		"FROM pg_catalog.pg_authid WHERE rolname OPERATOR(pg_catalog.=) $1 AND rolcanlogin"
	shadowQuery = "SELECT usename, passwd FROM pg_catalog.pg_shadow WHERE usename OPERATOR(pg_catalog.=) $1"
)

// qualified returns the safe spelling of a query that is or was PgBouncer's default, since many files repeat those.
// Any other query is the operator's own, and runs as it is written.
func qualified(query string) string {
	switch essentials(query) {
	case essentials(DefaultAuthQuery):
		return authIDQuery
	case essentials("SELECT usename, passwd FROM pg_shadow WHERE usename=$1"):
		return shadowQuery
	}
	return query
}

// essentials drops what differs between copies of one query: case, spaces, a semicolon and the catalog's name.
func essentials(query string) string {
	query = strings.Join(strings.Fields(strings.ToLower(query)), "")
	query = strings.ReplaceAll(query, "pg_catalog.", "")
	return strings.TrimSuffix(query, ";")
}
