package sqlscan

import "bytes"

// maxLevel bounds the strings within strings that are scanned, and with that the work for each byte.
const maxLevel = 6

// placeholder stands for a computed part of dynamic SQL. PostgreSQL's format function uses the same sign.
const placeholder = "%"

// nesting is the scan of the strings in this text that hold code.
type nesting struct {
	scanner *Scanner
	open    bool
	// A string outside EXECUTE may not be code, so its findings are tentative: they count only if the block executes a variable.
	tentative         bool
	tentativeFindings findings
	indirect          bool
}

// hasPlaceholder looks only below the outermost block, where all text comes from dynamic SQL.
func (s *Scanner) hasPlaceholder(text []byte) bool {
	return s.level > 1 && bytes.Contains(text, []byte(placeholder))
}

// openNested is called as a string starts, and reports whether its content must go to the nested Scanner.
func (s *Scanner) openNested() bool {
	st, n := &s.stmt, &s.nested
	inner := dynamicSQL
	switch {
	case st.phase == inDo && st.prev != kwLanguage:
		inner = plpgsql
	case s.dialect != plpgsql, st.inBody, st.phase != inDynamic && st.phase > inOrdinary:
		return false
	case n.open && st.prev == symConcat:
		return true
	}
	s.closeNested()
	if s.level == maxLevel {
		s.found.flags |= opaqueCode
		return false
	}
	if n.scanner == nil {
		n.scanner = &Scanner{level: s.level + 1}
	}
	n.scanner.opts, n.scanner.dialect = s.opts, inner
	n.open = true
	n.tentative = st.phase <= inOrdinary
	return true
}

func (s *Scanner) closeNested() {
	n := &s.nested
	if !n.open {
		return
	}
	n.open = false
	n.scanner.end()
	found := &n.scanner.found
	found.flags &^= Begins // A DO block cannot begin a transaction.
	if n.tentative {
		n.tentativeFindings.merge(found)
	} else {
		for _, op := range found.ops {
			op.Nested = true
			s.found.addOp(op)
		}
		s.found.merge(found)
	}
	n.scanner.clear()
}

// blockToken sees each token of PL/pgSQL first, and reports whether it took it.
func (s *Scanner) blockToken(t token) bool {
	st, n := &s.stmt, &s.nested
	isString := t.sym == symString || t.sym == symLongString
	if n.open && st.prev == symConcat && !isString {
		n.scanner.noteComputed(isQuoting(t))
		s.scratch = append(s.scratch[:0], placeholder...)
		n.scanner.Feed(s.scratch)
	}
	if st.phase == inDynamic && !isString && (st.prev == kwExecute && t.sym != idFormat || st.prev2 == idFormat) {
		n.indirect = true
	}
	if st.depth > 0 || st.capturing {
		return false
	}
	if st.phase == inInert && (t.sym == symArrow || st.prev2 == symNone && (t.sym == symEquals || t.sym == symDot)) {
		st.phase = inOrdinary // This assigns to a variable with a keyword's name, such as comment.
	}
	control := st.phase <= inOrdinary || st.phase == inUpdate
	switch {
	case t.sym == kwExecute && (st.phase == atStart || control && st.prev == kwFor):
		st.counted, st.firstOp = true, len(s.found.ops)
		st.phase, st.prev = inDynamic, kwExecute
		return true
	case t.sym == kwLoop && st.phase == inDynamic, control && (t.sym == kwBegin || t.sym == kwBranch || t.sym == kwLoop):
		// THEN and ELSE may belong to an expression, but what follows them there is not a command.
		s.endStatement()
		return true
	}
	return false
}

// isQuoting recognises quote_ident, quote_literal and quote_nullable, whose results are never commands.
func isQuoting(t token) bool {
	const prefix = "quote_"
	return len(t.text) > len(prefix) && equalFold(t.text[:len(prefix)], prefix)
}

func (s *Scanner) endBlock() {
	n := &s.nested
	s.closeNested()
	if n.indirect {
		s.found.merge(&n.tentativeFindings)
	}
	if n.indirect && s.opts.Catalog != nil && !s.opts.OwnSQL {
		s.found.flags |= Opaque // The variable need not have come from any string in the block.
	}
	n.indirect = false
	n.tentativeFindings.clear()
}
