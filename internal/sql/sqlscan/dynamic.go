package sqlscan

import "bytes"

// position says what dynamic SQL may go on with.
type position uint8

const (
	beforeOther position = iota
	// beforeRelation follows FROM and the like. A parenthesis there begins a query.
	beforeRelation
	// beforeCode is where a whole query or expression belongs.
	beforeCode
)

func positionAfter(word []byte) position {
	switch string(word) {
	case "select", "call", "where", "having", "and", "or", "as", "explain", "analyze", "verbose", "union", "all":
		return beforeCode
	case "from", "join", "in", "exists", "copy":
		return beforeRelation
	}
	return beforeOther
}

// feedDynamic finds the specifiers of the format function in a piece of dynamic SQL.
func (s *Scanner) feedDynamic(chunk []byte) {
	for {
		at := bytes.IndexByte(chunk, placeholder[0])
		if at < 0 {
			s.feed(chunk)
			return
		}
		s.feed(chunk[:at])
		if kind := bytes.TrimLeft(chunk[at+1:], "0123456789$-*"); len(kind) > 0 && (kind[0] == 's' || kind[0] == 'I') {
			s.noteComputed(kind[0] == 'I')
		}
		s.feed(chunk[at : at+1])
		chunk = chunk[at+1:]
	}
}

// noteComputed is for a part of dynamic SQL that is known only at run time. It is taken for the name of any object. Where
// a command or a whole expression belongs, it may do anything.
func (s *Scanner) noteComputed(isName bool) {
	if s.opts.Catalog == nil || s.state == inQuotes && s.quote == '\'' {
		return
	}
	if s.opts.OwnSQL {
		s.addStandIn(AnyRelation)
		return
	}
	s.addStandIn(AnyName)
	switch {
	case s.stmt.phase != atStart && s.naming.position != beforeCode:
	case isName, s.state != inSpace:
		s.addStandIn(AnyCall)
	default:
		s.found.flags |= Opaque
	}
}
