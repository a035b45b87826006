package sqlscan

// significantWords holds, for each first letter, a bit for the length of each word that matters in an ordinary statement.
var significantWords = func() (lengths [32]uint32) {
	for _, word := range keywords {
		switch word.sym {
		case kwCreate, kwInto, kwInsert, kwUpdate, kwWith, kwHold, kwReturning, idChannels, idCurrentSetting, idLastval,
			idLock, idNextval, idNotify, idSetConfig, idSettings, idStatements, idTemp, idUnlock:
			if word.text[2] != '_' { // skim stops at every pg_ name anyway
				lengths[word.text[0]%32] |= 1 << len(word.text)
			}
		}
	}
	return lengths
}()

// canSkim reports whether only a few words, and the end of the statement, can matter in what follows.
// The token after a keyword is never skimmed, since the two may mean something together.
func (s *Scanner) canSkim() bool {
	st := &s.stmt
	return st.phase == inOrdinary && !st.mayBeTemp && st.prev <= symName && len(s.calls) == 0 &&
		s.dialect != plpgsql && s.unicode.stage == notHeld
}

// skim passes over the bulk of an ordinary statement without making tokens, and returns the index of the first token
// that needs to be one. That includes any which the next chunk could lengthen.
func (s *Scanner) skim(in []byte, i int) int {
	end, depth, notes := 0, s.stmt.depth, s.opts.Catalog != nil
loop:
	for i < len(in)-1 {
		c, next, sym := in[i], i+1, symOther
		switch class := classes[c]; {
		case class == classSpace:
			i = next
			continue
		case class&classLetter != 0:
			next = skip(in, next, classWord)
			n := next - i
			if next == len(in) || n < 32 && significantWords[c%32]>>n&1 != 0 || n == 1 && (in[next] == '\'' || in[next] == '&') ||
				c|0x20 == 'p' && n > 2 && in[i+2] == '_' {
				break loop
			}
			sym = symName
		case class&classDigit != 0, c == '$' && classes[in[next]]&classDigit != 0:
			next = skip(in, next, classNumber)
			if next == len(in) {
				break loop
			}
		case c == '(':
			depth++
			sym = symOpen
		case c == '.':
			sym = symDot
		case c == ')':
			depth = max(depth-1, 0)
		case c == ';', c == '\'', c == '"', c == '$', c == '-', c == '/':
			break loop
		}
		if notes && sym == symName {
			s.noteName(token{text: s.chunk[i:next]})
		} else if notes {
			s.noteSymbol(sym)
		}
		i, end = next, next
	}
	if st := &s.stmt; end > 0 {
		st.end, st.depth, st.prev, st.prev2 = s.offset+end, depth, symOther, symOther
	}
	return i
}
