package catalog

import (
	"bytes"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"pooler/internal/observe/stats"
	"pooler/internal/sql/classify"
	"pooler/internal/sql/sqlscan"
)

// routing is the part of a Snapshot that says which names need the primary. It is read only where reads are routed.
type routing struct {
	reasons   map[string]stats.Reason
	operators []string
	// remembered has the sorted fingerprints of the statements that a standby has refused. It is replaced whole.
	remembered atomic.Pointer[[]uint64]
}

// routingSQL lists the names that need the primary themselves, and the built-in ones that expressions use, which pg_depend
// leaves out. It follows contentsSQL's objects and parts, and comes before its sources.
func routingSQL(serverMajor int) string {
	const (
		// These are called only by the server, and often have the name of a column.
		callable = "prorettype NOT IN(2279,2281,3838,3310)"
		sequence = "CASE relkind WHEN 'S' THEN 's' ELSE 'r' END"
	)
	sql := "SELECT DISTINCT '" + rowPrimary + "','v'," + hexSQL("proname") + " FROM pg_proc WHERE provolatile='v' AND " + callable + ";" +
		"SELECT '" + rowPrimary + "'," + sequence + "," + hexSQL("relname") + " FROM pg_class WHERE relpersistence<>'t' AND " +
		"(relkind IN('S','f') OR relkind IN('r','p') AND relpersistence='u');"
	trees := [][2]string{{"ev_action::text", "pg_rewrite"}, {"polqual::text", "pg_policy"}, {"proargdefaults::text", "pg_proc"}}
	if serverMajor >= 14 {
		trees = append(trees, [2]string{"prosqlbody::text", "pg_proc"})
	}
	for _, tree := range trees {
		sql += "SELECT '" + rowNames + "',c,o," + hexSQL("coalesce(proname,relname)") +
			" FROM (SELECT DISTINCT tableoid c,oid o,regexp_matches(" + tree[0] + ",':(funcid|relid) ([0-9]+) ','g') m FROM " + tree[1] +
			" WHERE " + userObject + ") t LEFT JOIN pg_proc p ON m[1]='funcid' AND p.oid=m[2]::oid AND p.oid<16384" +
			" LEFT JOIN pg_class r ON m[1]='relid' AND r.oid=m[2]::oid AND (r.oid<16384 OR relkind='S') WHERE coalesce(proname,relname) IS NOT NULL;"
	}
	return sql
}

func (g *graph) addPrimaryOnly(kind byte, name string) {
	why := map[byte]stats.Reason{'v': stats.ReasonVolatile, 's': stats.ReasonSequence, 'r': stats.ReasonRelation}[kind]
	n := g.node(name, "")
	n.needsPrimary = max(n.needsPrimary, why, classify.BuiltinNeedsPrimary([]byte(name)))
}

// builtin makes a node for one of PostgreSQL's own names, if that needs the primary.
func (g *graph) builtin(name []byte) *node {
	why := classify.BuiltinNeedsPrimary(name)
	if why == 0 || !g.routes {
		return nil
	}
	n := g.node(string(name), "")
	n.needsPrimary = max(n.needsPrimary, why)
	return n
}

// addNameUse notes that an expression uses a built-in function or relation, or a sequence.
func (g *graph) addNameUse(id objectID, name []byte) {
	n := g.builtin(name)
	if n == nil {
		n = g.nodes[string(name)]
	}
	if by, ok := g.parts[id]; ok && n != nil {
		n.namedBy = append(n.namedBy, by.use)
	}
}

// routing passes each reason on to the names whose reads reach it.
func (g *graph) routing() *routing {
	if !g.routes {
		return nil
	}
	var changed []*node
	for _, n := range g.nodes {
		if n.needsPrimary != 0 {
			changed = append(changed, n)
		}
	}
	for ; len(changed) > 0; changed = changed[1:] {
		n := changed[0]
		uses := slices.Clone(n.namedBy)
		for _, by := range slices.Concat(n.read.users, n.write.users) {
			uses = append(uses, by.use)
		}
		for _, u := range uses {
			if reader := u.node; u == &reader.read && reader.needsPrimary < n.needsPrimary {
				reader.needsPrimary = n.needsPrimary
				changed = append(changed, reader)
			}
		}
	}
	r := &routing{reasons: map[string]stats.Reason{}}
	r.remembered.Store(new([]uint64))
	for name, n := range g.nodes {
		// The node with no name is the casts, most of which are volatile only by oversight.
		if n.needsPrimary == 0 || name == "" || n.kind == "" && n.isStandIn() {
			continue
		}
		r.reasons[name] = n.needsPrimary
		if n.kind == "operator" {
			r.operators = append(r.operators, name)
		}
		if strings.ContainsFunc(name, func(c rune) bool { return c >= utf8.RuneSelf }) {
			r.reasons[sqlscan.NonASCIIName] = max(r.reasons[sqlscan.NonASCIIName], n.needsPrimary)
		}
	}
	return r
}

// isStandIn is true of the words that fire event triggers, which are no objects.
func (n *node) isStandIn() bool { return slices.Contains(ddlWords(), n.name) }

// Routes reports whether the snapshot knows which names need the primary. The next four methods need that.
func (s *Snapshot) Routes() bool { return s.routing != nil && s.Failure == "" }

// NeedsPrimary returns 0 for a name whose use means the same on a standby.
func (s *Snapshot) NeedsPrimary(name []byte) stats.Reason { return s.routing.reasons[string(name)] }

// OperatorsNeedPrimary is NeedsPrimary for the operators in a text.
func (s *Snapshot) OperatorsNeedPrimary(text []byte) (why stats.Reason) {
	for _, symbol := range s.routing.operators {
		if bytes.Contains(text, []byte(symbol)) {
			why = max(why, s.routing.reasons[symbol])
		}
	}
	return why
}

// Remember notes a statement that a standby has refused. The next change to the catalog forgets it.
func (s *Snapshot) Remember(fingerprint uint64) {
	const maxRemembered = 4096
	known := *s.routing.remembered.Load()
	if len(known) >= maxRemembered {
		known = nil
	}
	known = append(slices.Clone(known), fingerprint)
	slices.Sort(known)
	s.routing.remembered.Store(&known) // If this undoes another's call, that statement is refused once more.
}

// Remembers reports whether Remember has been given the fingerprint.
func (s *Snapshot) Remembers(fingerprint uint64) bool {
	return has(*s.routing.remembered.Load(), fingerprint)
}
