package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"
)

// Lookup says how to ask a server for the password of a user whom auth_file lacks.
type Lookup struct {
	User, Query string
	DBName      string // DBName is a name for Config.Database, or empty for the client's own database.
}

// Lookup resolves db's lookup settings over the global ones, and reports whether there is a lookup.
// The console, whose db is nil, has one only with auth_dbname.
func (c *Config) Lookup(db *Database) (Lookup, bool) {
	own := cmp.Or(db, &Database{})
	lookup := Lookup{
		User:   cmp.Or(own.AuthUser, c.AuthUser),
		Query:  cmp.Or(own.AuthQuery, c.AuthQuery),
		DBName: cmp.Or(own.AuthDBName, c.AuthDBName),
	}
	if lookup.User == "" || db == nil && lookup.DBName == "" {
		return Lookup{}, false
	}
	lookup.Query = qualified(lookup.Query)
	return lookup, true
}

// IsStatsUser reports whether stats_users or stats_users_prefix names the user.
func (c *Config) IsStatsUser(user string) bool {
	return slices.Contains(c.StatsUsers, user) || c.StatsUsersPrefix != "" && strings.HasPrefix(user, c.StatsUsersPrefix)
}

func authSettings() []setting[Settings] {
	return []setting[Settings]{
		declare("auth_type", authType(), "scram-sha-256", func(s *Settings) *AuthType { return &s.AuthType },
			"How clients log in. With `md5`, a user who has a SCRAM secret uses SCRAM.").inINI("md5"),
		declare("auth_file", anyText(), "", func(s *Settings) *string { return &s.AuthFile },
			"The file of users and passwords.").nullable(),
		declare("auth_hba_file", anyText(), "", func(s *Settings) *string { return &s.AuthHBAFile },
			"The rules for `auth_type = hba`, written like `pg_hba.conf`."),
		declare("auth_ident_file", anyText(), "", func(s *Settings) *string { return &s.AuthIdentFile },
			"The user name maps that those rules name with `map=`, written like `pg_ident.conf`.").nullable(),
		declare("auth_user", anyText(), "", func(s *Settings) *string { return &s.AuthUser },
			"The server user who runs `auth_query` for users that are not in `auth_file`. Empty is no lookup.").nullable(),
		declare("auth_query", anyText(), DefaultAuthQuery, func(s *Settings) *string { return &s.AuthQuery },
			"Returns the name and password of the user `$1`. The default runs with `pg_catalog` before each name and operator."),
		declare("auth_dbname", lookupDatabase(), "", func(s *Settings) *string { return &s.AuthDBName },
			"The entry of `[databases]` in which `auth_query` runs. Empty is the client's database, and no lookup for the console.").nullable(),
		declare("auth_ldap_options", anyText(), "", func(s *Settings) *string { return &s.AuthLDAPOptions },
			"The options for `auth_type = ldap`, written as in `pg_hba.conf`. SHOW CONFIG hides them.").nullable().secret(),
		declare("scram_iterations", integer(1, math.MaxInt32), "4096", func(s *Settings) *int { return &s.ScramIterations },
			"The rounds of hashing that turn a plain-text password into a SCRAM secret."),
		declare("admin_users", list(), "", func(s *Settings) *[]string { return &s.AdminUsers },
			"Users who may run every console command."),
		declare("stats_users", list(), "", func(s *Settings) *[]string { return &s.StatsUsers },
			"Users who may run the console's SHOW commands."),
		declare("stats_users_prefix", anyText(), "", func(s *Settings) *string { return &s.StatsUsersPrefix },
			"Users whose names begin with this count as `stats_users`, as in Zalando's build of PgBouncer. Empty is none."),
	}
}

func authType() kind[AuthType] {
	return oneOf(AuthSCRAM, AuthMD5, AuthPlain, AuthCert, AuthLDAP, AuthHBA, AuthTrust, AuthAny).
		refusing("pam", "pam needs cgo, and the pooler is a static binary: use ldap, or auth_query")
}

func lookupDatabase() kind[string] {
	return kind[string]{name: "text", format: verbatim, parse: func(text string) (string, error) {
		if text == ConsoleName {
			return "", fmt.Errorf("cannot use the reserved %q database as an auth_dbname", text)
		}
		return anyText().parse(text)
	}}
}

func (c *Config) validateAuth() error {
	switch {
	case c.AuthType == AuthHBA && c.AuthHBAFile == "":
		return errors.New("auth_type hba needs auth_hba_file")
	case c.AuthType == AuthCert && (c.ClientTLS.Mode == SSLDisable || c.ClientTLS.CAFile == ""):
		return errors.New("auth_type cert needs client_tls_ca_file, and a client_tls_sslmode other than disable")
	}
	return nil
}

func (c *Config) warnAboutAuth() {
	warn := func(format string, args ...any) { c.warnings = append(c.warnings, fmt.Sprintf(format, args...)) }
	looksUp := false
	for _, name := range slices.Sorted(maps.Keys(c.Databases)) {
		db := c.Databases[name]
		lookup, ok := c.Lookup(db)
		looksUp = looksUp || ok
		if _, known := c.Database(lookup.DBName); lookup.DBName != "" && !known {
			warn("database %q cannot look users up: its auth_dbname %q is not in [databases]", name, lookup.DBName)
		}
		if c.AuthType == AuthAny && db.User == "" {
			warn("database %q refuses every client: auth_type any needs it to have a user", name)
		}
	}
	needsUsers := slices.Contains([]AuthType{AuthTrust, AuthPlain, AuthMD5, AuthSCRAM}, c.AuthType)
	if needsUsers && len(c.Passwords) == 0 && !looksUp {
		warn("no users are known: list them in auth_file, or set auth_user")
	}
	if c.AuthType != AuthHBA && c.AuthHBAFile != "" {
		warn("auth_hba_file is not used, because auth_type is %v and not hba", c.AuthType)
	}
	if i := slices.IndexFunc(c.ListenAddr, beyondLoopback); i >= 0 && (c.AuthType == AuthTrust || c.AuthType == AuthAny) {
		warn("auth_type is %v and listen_addr has %s: whoever can reach that address logs in with no password", c.AuthType, c.ListenAddr[i])
	}
}

func beyondLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return !strings.EqualFold(host, "localhost") && (err != nil || !addr.IsLoopback())
}
