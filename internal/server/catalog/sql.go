package catalog

import (
	"strings"

	"pooler/internal/sql/settings"
)

// These queries need only what PostgreSQL grants to everybody. They run under the client's settings, so names and
// sources travel as hexadecimal, and no text has a backslash outside dollar quotes.

// row is the columns of a DataRow. The first says which of these it is.
type row [8][]byte

const (
	rowDigest   = "d" // It has the transaction snapshot, and the digest.
	rowKnown    = "k" // It has a name that is no user's function.
	rowSetting  = "g" // It has a setting that the server defines, and whether only a superuser may set it.
	rowObject   = "o" // It has a catalog and OID, a kind and a name.
	rowPart     = "p" // It has a catalog and OID, those of the object that it belongs to, when it runs, and a label.
	rowUse      = "u" // It has a catalog and OID, and those of an object that this uses.
	rowCascade  = "c" // It has the OIDs of a table, and of another that its writes reach, and a label.
	rowSource   = "s" // It has a catalog and OID, a language, a volatility, a source, a schema, and whether it takes text.
	rowReadName = "m" // It has the bytes of a constant that an expression gives to current_setting.
	rowPrimary  = "v" // It has a letter for why a name needs the primary, and the name.
	rowNames    = "n" // It has a catalog and OID, and a name that this uses and pg_depend may lack.
)

// These are the OIDs of the catalogs that the rows refer to.
const (
	pgType     = 1247
	pgProc     = 1255
	pgClass    = 1259
	pgCast     = 2605
	pgRewrite  = 2618
	userObject = "oid>=16384"
)

// localSettings make the names in a query mean the same whatever the client has set. A serializable, deferrable default
// would make it wait.
const localSettings = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;SET LOCAL search_path TO pg_catalog,pg_temp;"

func preamble(serverMajor int) string {
	// Printing an expression locks its table, and all other clients may be waiting.
	sql := localSettings + "SET LOCAL statement_timeout TO '60s';SET LOCAL lock_timeout TO '1s';"
	if serverMajor >= 11 {
		sql += "SET LOCAL jit TO off;"
	}
	return sql
}

// xidsSQL asks only for the transaction snapshot. Merely planning digestSQL takes the server milliseconds.
const xidsSQL = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;SELECT 'd',pg_catalog.txid_current_snapshot()"

// digestSQL sums the xmin of the rows that matter, unless the transaction snapshot is still xids. Temporary tables and
// TRUNCATE are left out, because applications use them all the time.
func digestSQL(xids string) string {
	const (
		notTemporary = "<>ALL(ARRAY(SELECT oid FROM pg_class WHERE relpersistence='t'))"
		domains      = "pg_type WHERE typtype='d' AND " + userObject
	)
	const relations = "pg_class WHERE " + userRelation + " OR relkind='S' AND relpersistence<>'t'"
	parts := []string{"(SELECT sum(hashtext(concat(oid,':',relname,':',relnatts,relpersistence))) FROM " + relations + ")"}
	for _, rows := range []string{
		"pg_proc WHERE " + userObject, "pg_rewrite WHERE " + userObject, "pg_operator WHERE " + userObject, "pg_cast WHERE " + userObject,
		"pg_trigger WHERE NOT tgisinternal", "pg_event_trigger", "pg_policy", "pg_inherits", computedIndexes, domains,
		"pg_attrdef WHERE adrelid" + notTemporary, "pg_constraint WHERE contype IN('c','f') AND conrelid" + notTemporary,
		"pg_depend WHERE refclassid=1247 AND refobjid=ANY(ARRAY(SELECT oid FROM " + domains + "))",
	} {
		parts = append(parts, "(SELECT count(*)||':'||sum(xmin::text::int8) FROM "+rows+")")
	}
	return "SELECT 'd',x,CASE WHEN x<>" + settings.Literal(xids) + " THEN format('" + strings.Repeat("%s;", len(parts)) + "'," +
		strings.Join(parts, ",") + ") END FROM (SELECT txid_current_snapshot()::text x OFFSET 0) s;"
}

const computedIndexes = "pg_index WHERE indrelid>=16384 AND (indexprs IS NOT NULL OR indpred IS NOT NULL)"

const userRelation = "relkind IN('r','p','v','m','f','c') AND relpersistence<>'t' AND " + userObject

func hexSQL(text string) string {
	return "encode(convert_to((" + text + ")::text,getdatabaseencoding()),'hex')"
}

// contentsSQL lists the objects first, then their parts, and then what refers to either.
func contentsSQL(serverMajor int, routes bool) string {
	var sql strings.Builder
	add := func(kind, columns, from string) {
		sql.WriteString("SELECT '" + kind + "'," + columns + " FROM " + from + ";")
	}

	add(rowKnown, "n", "(SELECT proname::text n FROM pg_proc WHERE oid<16384 UNION SELECT word FROM pg_get_keywords() WHERE catcode<>'U') k")
	add(rowSetting, "lower(name COLLATE \"C\"),context='superuser'", "pg_settings WHERE context='superuser' OR name LIKE '%.%'")

	object := func(kind, name, from string) { add(rowObject, "tableoid,oid,"+kind+","+hexSQL(name), from) }
	object("'function'", "proname", "pg_proc WHERE "+userObject)
	object("CASE relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'view' WHEN 'c' THEN 'type' ELSE 'table' END", "relname", "pg_class WHERE "+userRelation)
	object("'type'", "typname", "pg_type WHERE "+userObject+" AND (typtype='d' OR typrelid IN(SELECT oid FROM pg_class WHERE relkind='c'))")
	object("'operator'", "oprname", "pg_operator WHERE "+userObject)
	object("'cast'", "''", "pg_cast WHERE "+userObject)
	object("'event trigger'", "evtname", "pg_event_trigger")

	part := func(owner, when, label, from string) {
		add(rowPart, "tableoid,oid,"+owner+","+when+","+hexSQL(label), from)
	}
	// A view passes a write on to its tables. A materialized view's query runs only at a REFRESH.
	part("1259,ev_class", "CASE WHEN ev_type='1' AND (SELECT relkind FROM pg_class WHERE oid=ev_class)='v' THEN 'view' ELSE 'write' END",
		"CASE WHEN ev_type<>'1' THEN 'rule '||rulename END", "pg_rewrite WHERE "+userObject)
	part("1259,polrelid", "'read'", "'policy '||polname", "pg_policy")
	part("1259,tgrelid", "'write'", "'trigger '||tgname", "pg_trigger WHERE NOT tgisinternal")
	part("1259,adrelid", "'write'", "'a default'", "pg_attrdef")
	part("1259,conrelid", "'write'", "'constraint '||conname", "pg_constraint WHERE contype='c' AND conrelid<>0")
	add(rowPart, "1259,indexrelid,1259,indrelid,'write',"+hexSQL("'an index'"), computedIndexes)
	part("1247,contypid", "'read'", "'constraint '||conname", "pg_constraint WHERE contypid<>0 AND "+userObject)
	part("1247,typelem", "'read'", "''", "pg_type WHERE typelem=ANY(ARRAY(SELECT oid FROM pg_type WHERE typtype='d' AND "+userObject+
		" UNION ALL SELECT reltype FROM pg_class WHERE relkind='c'))")

	add(rowUse, "*", "(SELECT DISTINCT classid,objid,refclassid,refobjid FROM pg_depend"+
		" WHERE deptype='n' AND refclassid IN(1247,1255,1259,2617) AND refobjid>=16384) u")
	add(rowCascade, "inhparent,inhrelid,''", "pg_inherits")
	add(rowCascade, "confrelid,conrelid,"+hexSQL("'key '||conname"), "pg_constraint WHERE confdeltype IN('c','n','d') OR confupdtype IN('c','n','d')")

	if routes {
		sql.WriteString(routingSQL(serverMajor))
	}

	// A cast is taken to be stable, as most are left volatile by oversight. A false alarm there would cost every query.
	const volatility = "CASE WHEN lanname='plpgsql' AND p.oid IN(SELECT castfunc FROM pg_cast) THEN 's' ELSE provolatile END"
	const textTypes = "'{19,25,114,1009,1015,1042,1043,2283,3802}'"
	add(rowSource, "1255,p.oid,lanname,"+volatility+","+hexSQL("prosrc")+",pronamespace,proargtypes::oid[]&&"+textTypes,
		"pg_proc p JOIN pg_language l ON l.oid=prolang WHERE p."+userObject)
	// pg_depend leaves out the built-in functions. So an expression is printed if its tree has one that touches state:
	// currval, set_config, lastval, an advisory lock, pg_notify or one of the query_to_xml family.
	const stateful = "(1575|2078|2559|288[0-9]|289[0-2]|3036|292[349]|2930)"
	type expression struct{ tree, text, from string }
	expressions := []expression{
		{"ev_action::text||ev_qual::text", "pg_get_ruledef(oid)", "pg_rewrite"},
		{"concat(polqual,polwithcheck)", "concat(pg_get_expr(polqual,polrelid),',',pg_get_expr(polwithcheck,polrelid))", "pg_policy"},
		{"tgqual::text", "pg_get_triggerdef(oid)", "pg_trigger"},
		{"adbin::text", "pg_get_expr(adbin,adrelid)", "pg_attrdef"},
		{"conbin::text", "pg_get_constraintdef(oid)", "pg_constraint"},
		{"typdefaultbin::text", "typdefault", "pg_type"},
		{"proargdefaults::text", "pg_get_expr(proargdefaults,0)", "pg_proc"},
		{"':funcid '||oprcode::oid||' '", "oprcode||'(x)'", "pg_operator"},
		{"':funcid '||castfunc||' '", "castfunc::regproc||'(x)'", "pg_cast"},
	}
	if serverMajor >= 14 {
		expressions = append(expressions, expression{"prosqlbody::text", "pg_get_function_sqlbody(oid)", "pg_proc"})
	}
	for _, e := range expressions {
		add(rowSource, "tableoid,oid,'expression','v',"+hexSQL(e.text), e.from+" WHERE "+userObject+" AND "+e.tree+"~':funcid "+stateful+" '")
	}
	// The names that policies and views read are those that a function may compute.
	for _, e := range expressions[:2] {
		add(rowReadName, "*", "(SELECT DISTINCT (regexp_matches("+e.tree+`,$$:funcid (?:2077|3294) [^{]*\{CONST [^[]*\[([^]]*)$$,'g'))[1] FROM `+
			e.from+" WHERE "+userObject+" AND "+e.tree+"~':funcid (2077|3294) ') m")
	}
	return sql.String()
}
