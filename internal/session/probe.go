package session

import (
	"encoding/hex"
	"slices"
	"strings"

	"pooler/internal/proto"
)

// question is what a probe asks the server.
type question struct {
	values   []string // settings, by name
	listed   bool     // every setting that pg_settings shows as set
	identity bool
	holds    hold

	channels, statements bool

	harvests bool   // the custom settings that functions name
	routines string // the state of pg_proc at the last harvest
}

func (q *question) empty() bool {
	return len(q.values) == 0 && !q.identity && q.holds == 0 && !q.channels && !q.statements
}

// probeRow is a row of a probe's answer. Its texts travel as hexadecimal, which no setting can change.
type probeRow struct {
	kind        byte
	name, value string
	null        bool
}

// The kinds of probeRow.
const (
	rowValue       = 'v'
	rowSet         = 's'
	rowDefault     = 'd'
	rowDefaultRole = 'r'
	rowLock        = 'l'
	rowCursor      = 'h'
	rowTemporary   = 't'
	rowChannel     = 'c'
	rowStatement   = 'q'
	rowRoutines    = 'p'
)

func (r probeRow) hold() hold {
	switch r.kind {
	case rowLock:
		return holdsLock
	case rowCursor:
		return holdsCursor
	case rowTemporary:
		return holdsTemporary
	}
	return 0
}

func valueOf(rows []probeRow, kind byte, name string) string {
	if i := slices.IndexFunc(rows, func(r probeRow) bool { return r.kind == kind && r.name == name }); i >= 0 {
		return rows[i].value
	}
	return ""
}

func (b *Backend) takeProbeRow(body []byte) {
	var row probeRow
	for i, column := range proto.Values(body) {
		text, _ := hex.AppendDecode(nil, column) // the probe itself has encoded it
		switch {
		case i == 0 && len(column) == 1:
			row.kind = column[0]
		case i == 1:
			row.name = string(text)
		case i == 2:
			row.value, row.null = string(text), column == nil
		}
	}
	b.rows = append(b.rows, row)
}

// A probe runs under the client's search_path, so every name in it is qualified.
const (
	equals = " OPERATOR(pg_catalog.=) "
	// readCommitted keeps a serializable, deferrable default from making a statement of ours wait.
	readCommitted = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"

	serverEncoding = "pg_catalog.getdatabaseencoding()"
	clientEncoding = "pg_catalog.pg_client_encoding()"
	userRoutines   = " pg_catalog.pg_proc p WHERE p.oid OPERATOR(pg_catalog.>=) 16384"
	routinesState  = "(SELECT pg_catalog.concat(pg_catalog.count(*),':',pg_catalog.sum(p.xmin::pg_catalog.text::pg_catalog.int8)) FROM" +
		userRoutines + ")"
	// namedInSource finds the custom setting in a SET or a set_config.
	namedInSource = `(?:set_config"?\s*\(\s*'+|\mset\s+(?:session\s+)?"?)(\w+(?:\.\w+)+)`
)

// probeText builds a probe.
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

// probe returns SQL that answers the review's question. It is one transaction, and changes nothing.
func (b *Backend) probe() string {
	var p probeText
	q := &b.question
	if _, ok := b.applied.Lookup("default_transaction_isolation"); ok || q.listed || b.failures > 0 {
		p.WriteString(readCommitted)
	}
	unlisted := []string{"transaction_isolation", "transaction_read_only", "transaction_deferrable"}
	if b.failures > 0 {
		p.askValues("statement_timeout")
		p.WriteString("SET LOCAL statement_timeout TO 0;")
		unlisted = append(unlisted, "statement_timeout")
	}
	if q.identity {
		p.askValues(sessionAuthorization, role)
		p.WriteString("SET LOCAL role TO DEFAULT;")
		p.ask(rowDefaultRole, "''", "pg_catalog.current_setting('role')", "")
	}
	names := slices.Compact(slices.Sorted(slices.Values(q.values)))
	p.askValues(slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return isIdentity(name) || q.listed && !isCustom(name) || slices.Contains(unlisted, name)
	})...)
	if q.harvests {
		p.ask(rowRoutines, "''", routinesState, "")
		p.ask(rowValue, "n", "pg_catalog.current_setting(n,true)", "FROM (SELECT DISTINCT pg_catalog.lower(("+
			"pg_catalog.regexp_matches(p.prosrc,"+literal(namedInSource)+",'gi'))[1] COLLATE pg_catalog.\"C\") n FROM"+userRoutines+
			" AND NOT "+routinesState+equals+literal(q.routines)+") found")
	}
	if q.listed {
		const isSet, name = "source" + equals + "'session'", "pg_catalog.lower(name COLLATE pg_catalog.\"C\")"
		p.askIn(serverEncoding, "CASE WHEN "+isSet+" THEN '"+string(rowSet)+"' ELSE '"+string(rowDefault)+"' END",
			name, "pg_catalog.current_setting(name)", "FROM pg_catalog.pg_settings WHERE ("+isSet+" OR "+
				name+equals+"ANY("+array(names)+")) AND NOT name"+equals+"ANY("+array(unlisted)+")")
	}
	p.askHolds(q.holds)
	if q.channels {
		p.ask(rowChannel, "c", "''", "FROM pg_catalog.pg_listening_channels() c")
	}
	if q.statements {
		p.askIn(clientEncoding, "'"+string(rowStatement)+"'", "name", "CASE WHEN from_sql THEN statement END",
			"FROM pg_catalog.pg_prepared_statements WHERE name OPERATOR(pg_catalog.!~) '^"+b.cache.Prefix()+"'")
	}
	return p.String()
}

func (p *probeText) askHolds(holds hold) {
	if holds&holdsLock != 0 {
		p.askWhether(rowLock, "pg_catalog.pg_locks WHERE locktype"+equals+"'advisory' AND pid"+equals+"pg_catalog.pg_backend_pid()")
	}
	if holds&holdsCursor != 0 {
		p.askWhether(rowCursor, "pg_catalog.pg_cursors WHERE is_holdable")
	}
	if holds&holdsTemporary != 0 {
		// Every kind of object depends on its schema.
		p.askWhether(rowTemporary, "pg_catalog.pg_depend WHERE refclassid"+equals+
			"'pg_catalog.pg_namespace'::pg_catalog.regclass::pg_catalog.oid AND refobjid"+equals+"pg_catalog.pg_my_temp_schema()")
	}
}
