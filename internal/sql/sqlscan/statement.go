package sqlscan

// phase says which recogniser takes the statement's next token.
type phase uint8

const (
	atStart    phase = iota
	inOrdinary       // inOrdinary means that only single words matter from here on.
	inHead           // inHead is a short command, which is read whole at its end.
	inExplain
	inCreate // inCreate comes before the kind of object.
	inCreateTable
	afterCreateTableAs
	inCopy
	inUpdate // inUpdate comes before the table.
	inPrepare
	inExecute
	inDo
	inDynamic // inDynamic is PL/pgSQL's EXECUTE.
	inRaise
	inDefinition // inDefinition is the rest of a CREATE.
	// In the phases below, a function's name is not a call.
	inInert
	inRoutine
	atAtomicStart // atAtomicStart comes before each statement of BEGIN ATOMIC.
	inAtomic
)

// statement is the state of the current statement. It is zeroed between two.
type statement struct {
	phase       phase
	verb        symbol
	prev, prev2 symbol
	counted     bool
	mayBeTemp   bool // mayBeTemp means that TEMP here would make the new object temporary.
	makesTemp   bool // makesTemp means that the statement makes a temporary object which outlasts the transaction.
	capturing   bool // capturing is set in a PREPARE, whose source is being kept.
	inBody      bool // inBody is set past the AS of a PREPARE.
	fromCatalog bool // fromCatalog means that the statement mentions pg_settings.
	setsColumn  bool // setsColumn means that the statement calls set_config(name, ...).
	depth       int  // depth counts the open parentheses.
	end         int  // end is the offset just past the last token.
	firstOp     int
}

func (s *Scanner) token(t token, end int) {
	st := &s.stmt
	if s.opts.Catalog != nil {
		s.noteToken(t)
	}
	// Parentheses need not balance in the pieces of dynamic SQL.
	if t.sym == symSemicolon && st.phase < atAtomicStart && (st.depth == 0 || s.dialect == dynamicSQL) {
		s.endStatement()
		return
	}
	if s.dialect == plpgsql && s.blockToken(t) {
		return
	}
	st.end = end
	if len(s.calls) > 0 {
		s.feedCalls(t)
	}
	if t.sym == symClose && st.depth > 0 {
		st.depth--
	}
	if s.beginsDatabaseCommand(t) {
		st.phase = inHead
		s.head.clear()
	} else if st.phase != inOrdinary {
		s.advance(t)
	}
	if t.sym == symOpen {
		st.depth++
	}
	if st.phase < inInert {
		s.flagWord(t)
	}
	if t.sym == idTemp {
		s.found.flags |= Temporary
		st.makesTemp = st.makesTemp || st.namesNewObject()
	}
	st.prev2, st.prev = st.prev, t.sym
}

// namesNewObject reports whether the next name may be that of what the statement makes, and is no part of a search_path.
func (st *statement) namesNewObject() bool {
	inPath := st.prev == symComma || st.prev == symEquals || st.prev == kwTo
	return st.verb == kwCreate && st.depth == 0 && !inPath || st.prev == kwInto && st.prev2 != kwInsert
}

// begin takes the first token of a statement.
func (s *Scanner) begin(t token) {
	st := &s.stmt
	st.phase, st.verb = inOrdinary, t.sym
	if !st.counted {
		st.counted, st.firstOp = true, len(s.found.ops)
		s.statements++
	}
	if t.isName() && (t.sym == kwDiscard || equalFold(t.text, "drop") || equalFold(t.text, "close")) {
		s.found.unpins = true
	}
	switch t.sym {
	case kwBegin, kwStart:
		s.found.flags |= Begins
	case kwNotify:
		s.found.flags |= Notifies
	case kwLoad:
		s.found.flags |= Loads | Pins
	case kwCall:
		s.found.flags |= Runs | AdvancesSequence
	case kwDo:
		s.found.flags |= Runs | AdvancesSequence
		st.phase = inDo
	case kwSet, kwReset, kwShow, kwDiscard, kwDeallocate, kwListen, kwUnlisten:
		st.phase = inHead
		s.head.clear()
	case kwPrepare:
		s.beginPrepare(t)
	case kwExecute:
		s.beginExecute()
	case kwExplain:
		st.phase = inExplain
	case kwCreate:
		st.phase = inCreate
	case kwCopy:
		st.phase = inCopy
	case kwInert:
		st.phase = inInert
	case kwRaise:
		st.phase = inRaise
	}
}

// advance follows the statements in which a word's place matters.
func (s *Scanner) advance(t token) {
	switch st := &s.stmt; st.phase {
	case atStart:
		s.begin(t)
	case inHead:
		s.head.add(t, s.opts.Encoding)
	case inExplain:
		if st.depth == 0 && (t.sym == kwExecute || t.sym == kwCreate) {
			s.begin(t)
		} else if st.depth == 0 && t.isName() && t.sym != kwAnalyze {
			st.phase = inOrdinary
		}
	case inCreate, inCreateTable, afterCreateTableAs, inRoutine, atAtomicStart, inAtomic:
		s.createToken(t)
	case inCopy:
		if st.depth == 0 && st.prev == kwFrom {
			s.found.flags |= AdvancesSequence
			if t.sym == kwStdin && s.dialect == plainSQL {
				s.found.flags |= Copy
			}
		}
	case inUpdate:
		if t.sym == idSettings {
			s.found.flags |= listedSetting
		}
		if t.sym != kwOnly && t.sym != symOpen && t.sym != symDot && t.sym != idCatalog {
			st.phase = inOrdinary
		}
	case inPrepare:
		s.prepareToken(t)
	case inExecute:
		s.executeToken(t)
	case inDo:
		if st.prev == kwLanguage && !equalFold(t.text, "plpgsql") {
			s.found.flags |= opaqueCode
		}
		s.closeNested()
	}
}

func (s *Scanner) createToken(t token) {
	switch st := &s.stmt; st.phase {
	case inCreate:
		switch t.sym {
		case kwModifier, kwLocal, kwTemp:
		case kwTable:
			st.phase = inCreateTable
		case kwRoutine:
			st.phase = inRoutine
		default:
			st.phase = inDefinition
		}
	case inCreateTable:
		if t.sym == kwAs && st.depth == 0 {
			st.phase = afterCreateTableAs
		}
		// Outside parentheses, this word can only end ON COMMIT DROP.
		if t.sym == kwInert && st.depth == 0 && equalFold(t.text, "drop") {
			st.makesTemp = false
		}
	case afterCreateTableAs:
		st.phase = inOrdinary
		if t.sym == kwExecute {
			s.beginExecute()
		}
	case inRoutine:
		if t.sym == kwAtomic && st.prev == kwBegin && st.depth == 0 {
			st.phase = atAtomicStart
		}
	default:
		// The END of the body follows a semicolon. Any other closes a CASE or is a column's label.
		switch {
		case t.sym == kwEnd && st.phase == atAtomicStart:
			st.phase = inInert
		case t.sym == symSemicolon:
			st.phase = atAtomicStart
		default:
			st.phase = inAtomic
		}
	}
}

// flagWord raises the flags of words that count wherever they stand. A function needs no parenthesis to be called,
// since (x).f means f(x). Each word that acts here must be in significantWords.
func (s *Scanner) flagWord(t token) {
	st, flags := &s.stmt, &s.found.flags
	mayBeTemp := st.mayBeTemp
	st.mayBeTemp = false
	switch t.sym {
	case symOpen:
		if st.prev == idSetConfig {
			s.openCall()
		}
	case symString, symLongString:
		s.flagString(t)
	case kwCreate, kwInto:
		// In PL/pgSQL, INTO names a variable.
		if t.sym == kwCreate || st.prev != kwInsert && s.dialect != plpgsql {
			*flags |= Creates
			st.mayBeTemp = true
		}
	case kwModifier, kwLocal:
		st.mayBeTemp = mayBeTemp
	case kwTemp:
		if mayBeTemp {
			*flags |= Temporary
			st.makesTemp = true
		}
	case kwHold:
		if st.prev == kwWith {
			*flags |= HoldsCursor | Pins
		}
	case kwUpdate:
		if st.phase == inOrdinary {
			st.phase = inUpdate
		}
	case kwInsert, idNextval:
		*flags |= AdvancesSequence
	case kwReturning:
		*flags |= Returning
	case idLastval:
		*flags |= ReadsSequence
	case idLock:
		*flags |= Locks | Pins
	case idUnlock:
		*flags |= Locks
		s.found.unpins = true
	case idNotify:
		*flags |= Notifies
	case idStatements:
		*flags |= ListsStatements
	case idChannels:
		*flags |= ListsChannels
	case idSettings:
		st.fromCatalog = true
	}
}

func (s *Scanner) endStatement() {
	st := &s.stmt
	if st.phase == atStart {
		return
	}
	for len(s.calls) > 0 {
		s.closeCall()
	}
	if st.makesTemp {
		s.found.flags |= Pins
	}
	// The names in pg_settings are ones that the server can be asked for.
	if st.setsColumn && st.fromCatalog {
		s.found.flags |= SetsListed
	} else if st.setsColumn {
		s.found.flags |= SetsUnknown
	}
	switch st.phase {
	case inHead:
		s.command(s.head.tokens)
	case inExecute:
		s.endExecute()
	}
	if s.nested.open {
		s.closeNested()
	}
	if st.capturing {
		s.endPrepare()
	}
	for i := st.firstOp; i < len(s.found.ops); i++ {
		s.found.ops[i].Statement, s.found.ops[i].End = s.statements-1, st.end
	}
	*st = statement{}
}
