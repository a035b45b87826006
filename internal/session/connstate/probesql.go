package connstate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

// A probe runs under the client's search_path, so every name in it is qualified. It calls the functions behind the
// catalog's views, because a hardened database may have revoked those.
const (
	equals = " OPERATOR(pg_catalog.=) "
	// readCommitted keeps a serializable default from making a statement of ours wait, or fail on a standby.
	readCommitted = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"

	serverEncoding = "pg_catalog.getdatabaseencoding()"
	clientEncoding = "pg_catalog.pg_client_encoding()"
	userRoutines   = " pg_catalog.pg_proc p WHERE p.oid OPERATOR(pg_catalog.>=) 16384"
	routinesDigest = "(SELECT pg_catalog.concat(pg_catalog.count(*),':',pg_catalog.sum(p.xmin::pg_catalog.text::pg_catalog.int8)) FROM" +
		userRoutines + ")"
	// namedInSource finds the custom setting in a SET or a set_config.
	namedInSource = `(?:set_config"?\s*\(\s*'+|\mset\s+(?:session\s+)?"?)(\w+(?:\.\w+)+)`
)

// probeSQL is one transaction. It changes nothing but what is to be wiped.
func (b *Backend) probeSQL() string {
	var sql probeText
	p := &b.probe
	sql.WriteString(readCommitted)
	// The probe's own transaction sets these.
	skipped := []string{"transaction_isolation", "transaction_read_only", "transaction_deferrable"}
	if p.failures > 0 {
		sql.askValues("statement_timeout")
		sql.WriteString("SET LOCAL statement_timeout TO 0;")
		skipped = append(skipped, "statement_timeout")
	}
	if p.roles {
		sql.askValues(sessionAuthorization, role)
		sql.WriteString("SET LOCAL role TO DEFAULT;")
		sql.ask(rowDefaultRole, "''", "pg_catalog.current_setting('role')", "")
	}
	names := slices.Compact(slices.Sorted(slices.Values(p.names)))
	sql.askValues(slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return isRole(name) || p.listed && !isCustom(name) || slices.Contains(skipped, name)
	})...)
	if p.searchRoutines {
		sql.ask(rowRoutines, "''", routinesDigest, "")
		sql.ask(rowValue, "n", "pg_catalog.current_setting(n,true)", "FROM (SELECT DISTINCT pg_catalog.lower(("+
			"pg_catalog.regexp_matches(p.prosrc,"+settings.Literal(namedInSource)+",'gi'))[1] COLLATE pg_catalog.\"C\") n FROM"+userRoutines+
			" AND NOT "+routinesDigest+equals+settings.Literal(p.routinesDigest)+") found")
	}
	if p.listed {
		const isSet, name = "source" + equals + "'session'", "pg_catalog.lower(name COLLATE pg_catalog.\"C\")"
		sql.askIn(serverEncoding, "CASE WHEN "+isSet+" THEN '"+string(rowSet)+"' ELSE '"+string(rowDefault)+"' END",
			name, "pg_catalog.current_setting(name)", "FROM pg_catalog.pg_show_all_settings() WHERE ("+isSet+" OR "+
				name+equals+"ANY("+array(names)+")) AND NOT name"+equals+"ANY("+array(skipped)+")")
	}
	sql.askHolds(p.holds)
	sql.wipe(p.wiped)
	if p.holds&holdsDblink != 0 && p.dblinkSchema != 0 {
		sql.askDblink(p.dblinkSchema)
	}
	if p.channels {
		sql.ask(rowChannel, "c", "''", "FROM pg_catalog.pg_listening_channels() c")
	}
	if p.statements {
		sql.askIn(clientEncoding, "'"+string(rowStatement)+"'", "name", "CASE WHEN from_sql THEN pg_catalog.left(statement,"+strconv.Itoa(sqlscan.MaxText+1)+") END",
			"FROM pg_catalog.pg_prepared_statement() WHERE name OPERATOR(pg_catalog.!~) '^"+b.statements.Prefix()+"'")
	}
	return sql.String()
}

// probeText builds SELECTs whose rows have a kind, a name and a value.
type probeText struct{ strings.Builder }

func (p *probeText) ask(kind byte, name, value, from string) {
	p.askIn(serverEncoding, "'"+string(kind)+"'", name, value, from)
}

func (p *probeText) askIn(encoding, kind, name, value, from string) {
	p.WriteString("SELECT " + kind)
	for _, text := range [...]string{name, value} {
		p.WriteString(",pg_catalog.encode(pg_catalog.convert_to(" + text + "," + encoding + "),'hex')")
	}
	p.WriteString(" " + from + ";")
}

func (p *probeText) askValues(names ...string) {
	if len(names) > 0 {
		p.ask(rowValue, "n", "pg_catalog.current_setting(n,true)", "FROM pg_catalog.unnest("+array(names)+") n")
	}
}

func (p *probeText) askWhether(kind byte, from string) {
	p.WriteString("SELECT '" + string(kind) + "' FROM " + from + " LIMIT 1;")
}

func (p *probeText) askHolds(which holds) {
	if which&holdsLock != 0 {
		p.askWhether(rowLock, "pg_catalog.pg_lock_status() WHERE locktype"+equals+"'advisory' AND pid"+equals+"pg_catalog.pg_backend_pid()")
	}
	if which&holdsCursor != 0 {
		p.askWhether(rowCursor, "pg_catalog.pg_cursor() WHERE is_holdable")
	}
	if which&holdsTemporary != 0 {
		// Every kind of object depends on its schema.
		p.askWhether(rowTemporary, "pg_catalog.pg_depend WHERE refclassid"+equals+
			"'pg_catalog.pg_namespace'::pg_catalog.regclass::pg_catalog.oid AND refobjid"+equals+"pg_catalog.pg_my_temp_schema()")
	}
}

func (p *probeText) wipe(which holds) {
	if which&holdsLock != 0 {
		p.WriteString("SELECT pg_catalog.pg_advisory_unlock_all();")
	}
	if which&holdsCursor != 0 {
		p.WriteString("CLOSE ALL;")
	}
	if which&holdsTemporary != 0 {
		p.WriteString("DISCARD TEMP;")
	}
}

// The values of a rowDblink.
const dblinkOpen, dblinkUnreadable = "open", "unreadable"

// askDblink needs a block, because only an error tells that the unnamed connection is closed.
func (p *probeText) askDblink(schema uint32) {
	call := func(function string) string {
		return fmt.Sprintf("EXECUTE pg_catalog.concat('SELECT ',%d::pg_catalog.oid::pg_catalog.regnamespace,'.%s')", schema, function)
	}
	answer := func(value string) string {
		return "SET LOCAL pooler.dblink TO '" + value + "';"
	}
	p.WriteString("DO $$DECLARE named pg_catalog.text[];BEGIN " + call("dblink_get_connections()") + " INTO named;" +
		"IF named IS NULL THEN " + call("dblink_exec('''',false)") + ";END IF;" + answer(dblinkOpen) +
		"EXCEPTION WHEN connection_does_not_exist THEN " + answer("") + "WHEN OTHERS THEN " + answer(dblinkUnreadable) + "END$$;")
	p.ask(rowDblink, "''", "pg_catalog.current_setting('pooler.dblink')", "")
}

func array(texts []string) string {
	literals := make([]string, len(texts))
	for i, text := range texts {
		literals[i] = settings.Literal(text)
	}
	return "ARRAY[" + strings.Join(literals, ",") + "]::pg_catalog.text[]"
}
