package sqlscan

import (
	"bytes"
	"slices"
	"sync/atomic"
	"unicode/utf8"
)

// Catalog tells a scan what the database's own code does. Names are bare: they have no schema and no arguments.
type Catalog interface {
	// Lookup returns nil for a name that does nothing to a connection.
	Lookup(name []byte) *Object
	// IsKnown reports whether a name before a parenthesis is sure not to be a function that the catalog lacks.
	IsKnown(name []byte) bool
	// Unnamed lists the objects that are reached without a word: an operator by its symbol, or one with no Name by any text.
	Unnamed() []*Object
}

// A scan looks these names up, which no identifier that matters can have.
const (
	// AnyName stands for a name that dynamic SQL computes.
	AnyName = "%"
	// AnyRelation stands for such a name that can only be a table's or a view's.
	AnyRelation = "%."
	// AnyCall stands for such a name where a function belongs.
	AnyCall = "%("
	// NonASCIIName stands for a name that the client and the server spell with different bytes.
	NonASCIIName = "\x80"
)

// Object is all of a database's functions, relations and types of one name.
type Object struct {
	Name string
	// Read is what any use may do. Write is for a text that may write, and includes Read.
	Read, Write Reach
}

// Reach is what the code behind a name may do.
type Reach struct {
	Flags    Flags
	Settings []Setting
	// Function names the one that is the cause of Hides, KeepsState or Dblink.
	Function string
	// Asks counts the probes that the name has caused.
	Asks *atomic.Uint64
	// HasPinned is set once the name has left a pin that its flags did not foretell.
	HasPinned *atomic.Bool
}

// naming follows the names in a text, for the Catalog.
type naming struct {
	// last is the previous token, folded, or is empty if that was no name.
	last []byte
	// notCall is set if last cannot be a function, and nextNotCall if the next name cannot.
	notCall, nextNotCall bool
	position             position
}

// references is the part of findings that comes from names.
type references struct {
	objects []*Object
	unknown nameSet
	// writes is set by any word that may begin a write. ddl is set by CREATE and ALTER, and ddlOfCode if their object is code.
	writes, ddl, ddlOfCode bool
	truncates              bool
}

func (r *references) add(o *Object) {
	if o != nil && !slices.Contains(r.objects, o) {
		r.objects = append(r.objects, o)
	}
}

func (r *references) merge(other *references) {
	for _, o := range other.objects {
		r.add(o)
	}
	r.unknown.merge(&other.unknown)
	r.writes = r.writes || other.writes
	r.ddl = r.ddl || other.ddl
	r.ddlOfCode = r.ddlOfCode || other.ddlOfCode
}

func (r *references) clear() {
	clear(r.objects)
	r.objects = r.objects[:0]
	r.unknown.clear()
	r.writes, r.ddl, r.ddlOfCode, r.truncates = false, false, false, false
}

// noteToken sees every token that is not skimmed.
func (s *Scanner) noteToken(t token) {
	// A name in DROP, GRANT or CREATE FUNCTION is not a use. In PL/pgSQL such a word may be a variable.
	if t.isName() && (s.stmt.phase < inInert || s.dialect == plpgsql) {
		s.noteName(t)
	} else {
		s.noteSymbol(t.sym)
	}
}

func (s *Scanner) noteName(t token) {
	n, refs, catalog := &s.naming, &s.found.references, s.opts.Catalog
	n.last = s.opts.Encoding.appendName(n.last[:0], t)
	n.notCall, n.nextNotCall = n.nextNotCall, false
	if s.opts.Transcodes && slices.ContainsFunc(n.last, func(c byte) bool { return c >= utf8.RuneSelf }) {
		n.last = append(n.last[:0], NonASCIIName...)
	}
	refs.add(catalog.Lookup(n.last))
	if t.quoted {
		n.position = beforeOther
		return
	}
	if s.dialect == dynamicSQL {
		n.position = positionAfter(n.last)
	}
	switch string(n.last) {
	case "insert", "update", "delete", "merge", "refresh":
		refs.writes = true
	case "copy":
		refs.writes, n.nextNotCall = true, true
	case "truncate":
		refs.writes, refs.truncates = true, true
	case "cascade":
		// This reaches tables that the text does not name.
		if refs.truncates {
			s.addStandIn(AnyName)
		}
	case "into", "table", "as", "prepare", "references":
		n.nextNotCall = true
	case "execute":
		n.nextNotCall = s.dialect != plpgsql
	case "if", "not", "exists":
		n.nextNotCall = n.notCall
	case "create", "alter":
		refs.ddl = refs.ddl || s.stmt.phase == atStart
	case "function", "procedure", "routine", "extension", "trigger", "rule", "policy", "aggregate", "operator", "domain", "partition", "inherits", "view":
		refs.ddlOfCode = refs.ddlOfCode || refs.ddl && s.stmt.depth == 0
	}
}

func (s *Scanner) noteSymbol(sym symbol) {
	n := &s.naming
	if sym == symOpen && len(n.last) > 0 && !n.notCall && !s.opts.Catalog.IsKnown(n.last) {
		s.found.unknown.add(n.last)
		s.found.flags |= CallsUnknown
	}
	if sym == symOpen && n.position != beforeOther {
		n.position = beforeCode
	} else {
		n.position = beforeOther
	}
	n.last = n.last[:0]
	n.notCall, n.nextNotCall = false, n.notCall && sym == symDot
}

func (s *Scanner) addStandIn(name string) {
	s.scratch = append(s.scratch[:0], name...)
	s.found.add(s.opts.Catalog.Lookup(s.scratch))
}

// noteUnnamed looks for operators anywhere in a chunk. One may lie across two chunks, so a later chunk has them all.
func (s *Scanner) noteUnnamed(chunk []byte) {
	for _, o := range s.opts.Catalog.Unnamed() {
		if s.level == 0 && s.offset > 0 || bytes.Contains(chunk, []byte(o.Name)) {
			s.found.add(o)
		}
	}
}

// resolve adds what the named objects do, as if the text itself did it.
func (f *findings) resolve(r *Result) {
	for _, o := range f.objects {
		reach := &o.Read
		if f.writes || f.ddl {
			reach = &o.Write
		}
		if reach.Flags != 0 {
			f.flags |= reach.Flags
			r.Settings = append(r.Settings, reach.Settings...)
			r.Reached = append(r.Reached, reach)
		}
	}
	for i := range f.unknown.entries {
		r.Unknown = append(r.Unknown, string(f.unknown.at(i)))
	}
	// DDL that names nothing which does anything to a connection cannot make an object that does.
	if f.ddl && (f.ddlOfCode || len(r.Reached) > 0 || f.flags&(Sets|Locks|ReadsSequence|Notifies) != 0) {
		f.flags |= Defines
	}
}

// ScanRoutine scans the source of a function, in PL/pgSQL or else in SQL. It also returns the objects that the source
// names, and whether it may write to them.
func ScanRoutine(source []byte, isPLpgSQL bool, options Options) (result Result, named []*Object, writes bool) {
	s := routineScanners.Get().(*Scanner)
	defer routineScanners.Put(s)
	s.opts, s.dialect = options, plainSQL
	if isPLpgSQL {
		s.dialect = plpgsql
	}
	s.Feed(source)
	s.end()
	named, writes = slices.Clone(s.found.objects), s.found.writes
	// A function that makes plain tables seldom changes what any name does.
	s.found.ddl = s.found.ddlOfCode
	// Many functions clean up after themselves.
	if s.found.unpins {
		s.found.flags &^= Pins
	}
	return s.result(), named, writes
}
