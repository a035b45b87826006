package budget

import (
	"fmt"
	"strings"
)

// The SQL here may run as a superuser in a database whose owner has set its search_path, so every name is qualified. It
// calls the functions behind pg_stat_activity and pg_locks, because hardened servers often revoke those views.

// sections is a set of the parts of a measurement. A server may refuse any of them, and only serverSection is essential.
type sections uint8

const (
	serverSection sections = 1 << iota
	rdsSection
	backendsSection
	rolesSection
	databasesSection
	locksSection

	measurement = serverSection | rdsSection | backendsSection | rolesSection | databasesSection
)

// loss says what the pooler must do without, for one section.
func (s sections) loss() string {
	switch s {
	case rdsSection:
		return "the connections that RDS reserves"
	case backendsSection:
		return "the connections that others hold"
	case rolesSection:
		return "the connection limits of roles"
	case databasesSection:
		return "the connection limits of databases"
	case locksSection:
		return "the fleet's leases"
	}
	return "max_connections"
}

// query is one measurement's SQL.
type query struct {
	majorVersion int
	sections     sections
	fleet        fleetID // Only locksSection uses this.
}

func (q query) has(s sections) bool { return q.sections&s != 0 }

func (q query) String() string {
	var sql strings.Builder
	if q.has(serverSection) {
		sql.WriteString(serverQuery)
	}
	if q.has(rdsSection) {
		sql.WriteString(rdsQuery)
	}
	if q.has(backendsSection) {
		sql.WriteString(backendsQuery(q.majorVersion))
	}
	if q.has(rolesSection) {
		sql.WriteString(ownRoleQuery)
	}
	if q.has(rolesSection) && q.has(backendsSection) {
		sql.WriteString(rolesQuery)
	}
	if q.has(databasesSection) {
		sql.WriteString(ownDatabaseQuery)
	}
	if q.has(databasesSection) && q.has(backendsSection) {
		sql.WriteString(databasesQuery)
	}
	if q.has(locksSection) {
		sql.WriteString(q.fleet.readLocks())
	}
	return sql.String()
}

// The start time is in whole microseconds, because the text of a float depends on the login's extra_float_digits.
const serverQuery = `
SELECT 'server',
	(pg_catalog.date_part('epoch', pg_catalog.pg_postmaster_start_time()) OPERATOR(pg_catalog.*) 1000000)::pg_catalog.int8,
	pg_catalog.current_setting('port'), pg_catalog.current_setting('max_connections'),
	pg_catalog.current_setting('superuser_reserved_connections'), COALESCE(pg_catalog.current_setting('reserved_connections', true), '0'),
	pg_catalog.pg_backend_pid(), pg_catalog.floor(pg_catalog.date_part('epoch', pg_catalog.now()))::pg_catalog.int8;`

const rdsQuery = `
SELECT 'reserved', COALESCE(pg_catalog.current_setting('rds.rds_reserved_connections', true), '');
SELECT 'reserved', COALESCE(pg_catalog.current_setting('rds.rds_superuser_reserved_connections', true), '');`

// backendsQuery lists what counts against max_connections.
//
// An ordinary user sees no backend_type in the rows of other roles, and before PostgreSQL 10 there is none. There,
// autovacuum has no role, most workers have no database, and replication shows in its own views. Parallel workers can be
// told apart only from PostgreSQL 17, where clients have the process numbers below max_connections; before that they count,
// which errs on the safe side.
func backendsQuery(majorVersion int) string {
	const walSenders = "SELECT pid FROM pg_catalog.pg_stat_get_wal_senders()"
	isClient := "pid OPERATOR(pg_catalog.<>) ALL (" + walSenders + ")"
	if majorVersion >= 17 {
		isClient += ` AND pid OPERATOR(pg_catalog.=) ANY (SELECT pg_catalog.pg_stat_get_backend_pid(n) FROM pg_catalog.pg_stat_get_backend_idset() n
	WHERE n OPERATOR(pg_catalog.<) pg_catalog.current_setting('max_connections')::pg_catalog.int4)`
	}
	if majorVersion >= 10 {
		isClient = fmt.Sprintf(`COALESCE(backend_type OPERATOR(pg_catalog.=) 'client backend', %s
	AND pid OPERATOR(pg_catalog.<>) ALL (SELECT pid FROM pg_catalog.pg_stat_get_subscription(NULL) WHERE pid IS NOT NULL))`, isClient)
	}
	counts := "datid IS NOT NULL AND usesysid IS NOT NULL AND " + isClient
	if majorVersion < 12 { // WAL senders have had places of their own only since then.
		counts += " OR pid OPERATOR(pg_catalog.=) ANY (" + walSenders + ")"
	}
	return `
SELECT 'backend', pid, COALESCE(usesysid, '0'), COALESCE(datid, '0') FROM pg_catalog.pg_stat_get_activity(NULL) WHERE ` + counts + ";"
}

const (
	ownRoleQuery = `
SELECT 'own role', oid, rolconnlimit, rolsuper FROM pg_catalog.pg_roles WHERE rolname OPERATOR(pg_catalog.=) SESSION_USER;`
	rolesQuery = `
SELECT 'role', oid, rolconnlimit FROM pg_catalog.pg_roles WHERE rolconnlimit OPERATOR(pg_catalog.>=) 0 AND NOT rolsuper
	AND oid OPERATOR(pg_catalog.=) ANY (SELECT usesysid FROM pg_catalog.pg_stat_get_activity(NULL));`
	ownDatabaseQuery = `
SELECT 'own database', oid, datconnlimit FROM pg_catalog.pg_database WHERE datname OPERATOR(pg_catalog.=) pg_catalog.current_database();`
	databasesQuery = `
SELECT 'database', oid, datconnlimit FROM pg_catalog.pg_database WHERE datconnlimit OPERATOR(pg_catalog.>=) 0
	AND oid OPERATOR(pg_catalog.=) ANY (SELECT datid FROM pg_catalog.pg_stat_get_activity(NULL));`
)
