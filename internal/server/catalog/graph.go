package catalog

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"hash/maphash"
	"slices"
	"strconv"

	"pooler/internal/observe/stats"
	"pooler/internal/sql/sqlscan"
)

// graph collects the rows of a reading: which names there are, which use which, and what each does itself.
type graph struct {
	// functions is stateful_functions.
	functions []string
	// routes is set if the reading has the rows of routingSQL.
	routes   bool
	notCalls *notCalls
	known    []uint64
	// defined has the settings that the server defines, with true for those that only a superuser may set.
	defined map[string]bool
	// customSettings has every custom setting that is named anywhere.
	customSettings map[string]bool
	dblinkSchema   uint32

	nodes     map[string]*node
	operators []*sqlscan.Object
	parts     map[objectID]part
	// changed has the uses whose effects have yet to reach their users.
	changed []*use
	buffer  []byte
}

// unnameable begins the node name of an event trigger, which no SQL uses by name.
const unnameable = "\x00"

// objectID is a row of a catalog.
type objectID struct{ catalog, oid uint32 }

// node is all the objects of one name.
type node struct {
	name, kind string
	// found is what scans of sources find. It has only a name, and most nodes never need one.
	found       *sqlscan.Object
	read, write use
	// needsPrimary is 0 if a read of it may run on a standby. namedBy has the uses that only that reaches.
	needsPrimary stats.Reason
	namedBy      []*use
}

// use is the reading, or else the writing, of a node.
type use struct {
	node    *node
	users   []user
	effects *effects
}

// user is a use that leads to another, through what the label says.
type user struct {
	use   *use
	label string
}

// part is an object, or something that belongs to one, such as a trigger.
type part struct {
	use   *use
	label string
	// passesWrites is set for a view's query.
	passesWrites bool
}

// ddlWords begin the commands that fire event triggers.
func ddlWords() []string {
	return []string{"create", "alter", "drop", "grant", "revoke", "comment", "security", "import", "refresh", "reindex"}
}

func newGraph(previous *Snapshot, functions []string) *graph {
	g := &graph{
		functions: functions, notCalls: previous.notCalls,
		defined: map[string]bool{}, customSettings: map[string]bool{}, nodes: map[string]*node{}, parts: map[objectID]part{},
	}
	g.node(sqlscan.AnyCall, "")
	anyName, anyRelation := g.node(sqlscan.AnyName, ""), g.node(sqlscan.AnyRelation, "")
	anyRelation.read.usedBy(&anyName.read, "")
	anyRelation.write.usedBy(&anyName.write, "")
	// These built-in functions run the SQL in a string, or read a relation that they are given.
	for _, name := range []string{"query_to_xml", "query_to_xml_and_xmlschema", "ts_stat", "ts_rewrite"} {
		g.addEffects(&g.node(name, "").read, &effects{flags: sqlscan.Opaque, function: name})
	}
	for _, name := range []string{"table_to_xml", "table_to_xml_and_xmlschema", "schema_to_xml", "database_to_xml"} {
		anyRelation.read.usedBy(&g.node(name, "").read, "")
	}
	for _, name := range slices.Concat(functions, []string{"pg_replication_origin_session_setup"}) {
		// Names are matched bare, and one that is typed in capitals may mean either spelling.
		bare := name[bytes.LastIndexByte([]byte(name), '.')+1:]
		for _, spelling := range []string{bare, string(bytes.ToLower([]byte(bare)))} {
			g.addEffects(&g.node(spelling, "").read, &effects{flags: sqlscan.KeepsState, function: spelling})
		}
	}
	return g
}

// node finds or makes a node. Its kind is that of the first real object, and stays empty if there is none.
func (g *graph) node(name, kind string) *node {
	n := g.nodes[name]
	if n == nil {
		n = &node{name: name}
		n.read.node, n.write.node = n, n
		g.nodes[name] = n
	}
	if n.kind == "" && kind == "operator" {
		g.operators = append(g.operators, n.object())
	}
	n.kind = cmp.Or(n.kind, kind)
	return n
}

func (n *node) object() *sqlscan.Object {
	if n.found == nil {
		n.found = &sqlscan.Object{Name: n.name}
	}
	return n.found
}

func (u *use) usedBy(by *use, label string) {
	if by != u {
		u.users = append(u.users, user{by, label})
	}
}

// Lookup, IsKnown and Unnamed make the graph the catalog for the scans of sources.
func (g *graph) Lookup(name []byte) *sqlscan.Object {
	if n := g.nodes[string(name)]; n != nil {
		return n.object()
	}
	if n := g.builtin(name); n != nil {
		return n.object()
	}
	return nil
}

func (g *graph) IsKnown([]byte) bool        { return true }
func (g *graph) Unnamed() []*sqlscan.Object { return g.operators }

// text decodes a column. The result is valid until the next call.
func (g *graph) text(column []byte) []byte {
	g.buffer, _ = hex.AppendDecode(g.buffer[:0], column) // The query itself has encoded it.
	return g.buffer
}

// oid gives 0 for a column that is no number. Many are not, and strconv would allocate an error for each.
func oid(column []byte) (n uint32) {
	for _, digit := range column {
		if digit < '0' || digit > '9' {
			return 0
		}
		n = 10*n + uint32(digit-'0')
	}
	return n
}

// addRow drops a row that refers to something unlisted, such as a sequence or a temporary table.
func (g *graph) addRow(r *row) {
	id := objectID{oid(r[1]), oid(r[2])}
	switch string(r[0]) {
	case rowKnown:
		g.known = append(g.known, maphash.Bytes(g.notCalls.seed, r[1]))
	case rowSetting:
		g.defined[string(r[1])] = string(r[2]) == "t"
	case rowObject:
		g.addObject(id, string(r[3]), string(g.text(r[4])))
	case rowPart:
		if owner, ok := g.parts[objectID{oid(r[3]), oid(r[4])}]; ok {
			p := part{use: &owner.use.node.read, label: string(g.text(r[6])), passesWrites: string(r[5]) == "view"}
			if string(r[5]) == "write" {
				p.use = &owner.use.node.write
			}
			g.parts[id] = p
		}
	case rowUse:
		g.addUse(id, objectID{oid(r[3]), oid(r[4])})
	case rowCascade:
		from, to := g.parts[objectID{pgClass, id.catalog}], g.parts[objectID{pgClass, id.oid}]
		if from.use != nil && to.use != nil {
			to.use.node.write.usedBy(&from.use.node.write, string(g.text(r[3])))
		}
	case rowSource:
		if p, ok := g.parts[id]; ok {
			g.addSource(p, source{
				language: string(r[3]), volatile: string(r[4]) == "v", takesText: string(r[7]) == "t",
				text: g.text(r[5]), schema: oid(r[6]),
			})
		}
	case rowPrimary:
		g.addPrimaryOnly(r[1][0], string(g.text(r[2])))
	case rowNames:
		g.addNameUse(id, g.text(r[3]))
	case rowReadName:
		g.addReadName(r[1])
	}
}

func (g *graph) addObject(id objectID, kind, name string) {
	if kind == "event trigger" {
		name = unnameable + name
	}
	n := g.node(name, kind)
	p := part{use: &n.read}
	switch kind {
	case "function":
		g.known = append(g.known, maphash.String(g.notCalls.seed, name))
	case "event trigger":
		for _, word := range ddlWords() {
			n.read.usedBy(&g.node(word, "").read, "")
		}
	}
	g.parts[id] = p
}

func (g *graph) addUse(byID, id objectID) {
	by, used := g.parts[byID], g.parts[id]
	if by.use == nil || used.use == nil || byID.catalog == pgCast && id.catalog == pgType {
		return
	}
	target := used.use.node
	switch {
	case by.passesWrites:
		target.read.usedBy(by.use, by.label)
		target.write.usedBy(&by.use.node.write, by.label)
	case id.catalog == pgClass && (byID.catalog == pgRewrite || byID.catalog == pgProc):
		// The catalog does not say whether a rule or a BEGIN ATOMIC body writes.
		target.write.usedBy(by.use, by.label)
	default:
		target.read.usedBy(by.use, by.label)
	}
}

// addReadName takes a text constant as a node tree prints it: signed decimal bytes, the first four being its length.
func (g *graph) addReadName(printed []byte) {
	const lengthSize = 4
	var name []byte
	for field := range bytes.FieldsSeq(printed) {
		value, _ := strconv.Atoi(string(field))
		name = append(name, byte(value))
	}
	g.addCustomSetting(string(name[min(lengthSize, len(name)):]))
}
