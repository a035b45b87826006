package catalog

import (
	"bytes"
	"slices"
	"strings"

	"pooler/internal/sql/sqlscan"
)

// source is the code of a function, or an expression.
type source struct {
	language string
	volatile bool
	// takesText is set if an argument could be SQL.
	takesText bool
	text      []byte
	schema    uint32
}

// inherited is what a caller is taken to do if the code that it reaches does it.
const inherited = sqlscan.Opaque | sqlscan.Creates | sqlscan.Defines | sqlscan.Overflow | sqlscan.Pins

func (g *graph) addSource(p part, s source) {
	own := &effects{through: p.label, function: p.use.node.name}
	switch s.language {
	case "sql", "plpgsql", "expression":
		g.scan(p, s, own)
	case "c", "internal":
		g.describeCompiled(p.use.node.name, s, own)
	default:
		// No other language is read. A function that is not volatile has promised to change nothing.
		if s.volatile {
			own.flags = sqlscan.Opaque
		}
	}
	if own.flags != 0 {
		g.addEffects(p.use, own)
	}
}

func (g *graph) scan(p part, s source, own *effects) {
	// A function that is not volatile has promised to change nothing. It is believed unless its caller can give it SQL.
	options := sqlscan.Options{Mentions: true, Catalog: g, OwnSQL: !s.volatile && !s.takesText}
	found, named, writes := sqlscan.ScanRoutine(s.text, s.language == "plpgsql", options)
	own.flags = found.Flags & inherited &^ sqlscan.Runs
	if s.language == "expression" {
		// It is printed as the DDL that has made it, and pg_depend has what it uses, except for the built-in functions.
		own.flags &^= sqlscan.Creates | sqlscan.Defines
		named = slices.DeleteFunc(named, func(o *sqlscan.Object) bool { return g.nodes[o.Name].kind != "" || slices.Contains(ddlWords(), o.Name) })
	}
	if found.Flags&sqlscan.SetsUnknown != 0 {
		own.flags |= sqlscan.Hides | sqlscan.SetsListed
	}
	if found.Flags&sqlscan.Loads != 0 {
		own.flags = own.flags&^sqlscan.Pins | sqlscan.KeepsState
	}
	// As in a DO block, no command tag tells whether these have run.
	if found.Flags&(sqlscan.Prepares|sqlscan.Listens) != 0 {
		own.flags |= sqlscan.Runs
	}
	// The statement is one of its caller's.
	if found.Effects().Has(sqlscan.OpExecute) {
		own.flags |= sqlscan.Opaque
	}
	// This takes the statements that other clients share, so the backend must be closed.
	if found.Effects().Has(sqlscan.OpDeallocateAll) {
		own.flags |= sqlscan.Overflow
	}
	for _, setting := range found.Settings {
		if name, ok := setting.Constant(); ok {
			g.addSetting(name, own)
		} else {
			own.flags |= sqlscan.Hides | sqlscan.SetsListed
		}
	}
	for _, name := range found.Mentions {
		g.addCustomSetting(name)
	}
	for _, o := range named {
		if n := g.nodes[o.Name]; writes {
			n.write.usedBy(p.use, p.label)
		} else {
			n.read.usedBy(p.use, p.label)
		}
	}
}

func (g *graph) addSetting(name string, own *effects) {
	own.flags |= sqlscan.Sets
	own.settings = union(own.settings, []string{name})
	g.addCustomSetting(name)
	privileged, defined := g.defined[name]
	// The code may not have run, and only pg_settings tells a value that was set from a default.
	if defined || !strings.Contains(name, ".") && name != "role" && name != "session_authorization" {
		own.flags |= sqlscan.SetsListed
	}
	if privileged {
		own.flags |= sqlscan.SetsPrivileged
	}
}

func (g *graph) addCustomSetting(name string) {
	const maxNames = 1024
	if strings.Contains(name, ".") && !strings.Contains(name, "\x00") && len(g.customSettings) < maxNames {
		g.customSettings[lowerASCII(name)] = true
	}
}

// lowerASCII folds a setting's name as PostgreSQL does, whatever the encoding.
func lowerASCII(name string) string {
	folded := []byte(name)
	for i, c := range folded {
		if c >= 'A' && c <= 'Z' {
			folded[i] = c | 0x20
		}
	}
	return string(folded)
}

// describeCompiled knows the common extensions that keep state. Any other compiled function is taken to keep none.
func (g *graph) describeCompiled(name string, s source, own *effects) {
	keepState := []string{"set_user", "set_user_u", "http_set_curlopt", "jwt_session_init", "pgv_insert", "set_curcfg", "set_curdict"}
	switch {
	case name == "dblink_connect", name == "dblink_connect_u":
		own.flags, g.dblinkSchema = sqlscan.Dblink, s.schema
	case name == "set_limit":
		g.addSetting("pg_trgm.similarity_threshold", own)
	case slices.Contains(keepState, name), strings.HasPrefix(name, "pgv_set"):
		own.flags = sqlscan.KeepsState
	case s.language != "internal":
	case string(s.text) == "set_config_by_name":
		own.flags = sqlscan.Sets | sqlscan.SetsListed | sqlscan.AltersParsing | sqlscan.Hides
	case bytes.Contains(s.text, []byte("advisory")) && !bytes.Contains(s.text, []byte("xact")):
		own.flags = sqlscan.Locks
	}
}
