package sqlscan

// preparation is a PREPARE statement under way.
type preparation struct {
	name   []byte
	source []byte
	start  int // start is the offset of source in the text.
	// other is swapped with Scanner.found at AS, so that the body's findings stay apart from the enclosing text's.
	other findings
}

func (s *Scanner) beginPrepare(verb token) {
	st, p := &s.stmt, &s.prepare
	if st.capturing {
		return // PREPARE cannot be prepared
	}
	st.phase, st.capturing = inPrepare, true
	p.name = p.name[:0]
	p.source = append(p.source[:0], verb.text...)
	p.start = st.end - len(verb.text)
}

// capture adds the rest of the current chunk to the source, as far as the statement can be kept.
func (s *Scanner) capture() {
	if p := &s.prepare; len(p.source) < MaxText {
		p.source = appendUpTo(p.source, s.chunk[p.start+len(p.source)-s.offset:], MaxText)
	}
}

func (s *Scanner) prepareToken(t token) {
	switch st, p := &s.stmt, &s.prepare; {
	case st.prev == kwPrepare && len(p.name) == 0:
		if t.isName() {
			p.name = s.opts.Encoding.appendName(p.name, t)
		}
	case t.sym == kwAs && st.depth == 0:
		st.phase, st.inBody = inOrdinary, true
		s.found, p.other = p.other, s.found
	case t.sym == symOther && st.depth == 0 && string(p.name) != "transaction":
		p.name = p.name[:0] // the rest of the name is computed
	}
}

func (s *Scanner) endPrepare() {
	st, p := &s.stmt, &s.prepare
	if st.inBody {
		s.found, p.other = p.other, s.found
		if len(p.name) > 0 && !s.hasPlaceholder(p.name) && s.found.hasRoom() {
			body := &Result{Statements: 1}
			if s.opts.Catalog != nil {
				for _, o := range s.opts.Catalog.Unnamed() {
					p.other.add(o) // Operators are looked for in the whole text, so any may be the body's.
				}
			}
			p.other.export(body)
			s.found.addOp(Op{Kind: OpPrepare, Name: string(p.name), Text: s.preparedText(), Body: body})
		}
		p.other.clear()
	}
	if st.inBody || string(p.name) != "transaction" {
		s.found.flags |= Prepares
	}
	p.source = release(p.source)
}

func (s *Scanner) preparedText() string {
	p := &s.prepare
	size := s.stmt.end - p.start
	if size > MaxText {
		return ""
	}
	if len(p.source) < size {
		p.source = append(p.source, s.chunk[p.start+len(p.source)-s.offset:s.stmt.end-s.offset]...)
	}
	if s.hasPlaceholder(p.source[:size]) {
		return ""
	}
	return string(p.source[:size])
}

// maxArgs is the most parameters that a statement can have.
const maxArgs = 1<<16 - 1

// execution is an EXECUTE statement under way.
type execution struct {
	name     []byte
	args     []Arg
	argBytes int
	current  fold
	stage    uint8
}

const (
	beforeName = iota
	beforeArgs
	inArgs
	afterArgs
)

func (s *Scanner) beginExecute() {
	s.found.flags |= AdvancesSequence
	s.stmt.phase = inExecute
	e := &s.execute
	e.name, e.argBytes, e.stage = e.name[:0], 0, beforeName
	e.current.clear()
}

func (s *Scanner) executeToken(t token) {
	switch e := &s.execute; {
	case e.stage == beforeName && t.isName():
		e.name = s.opts.Encoding.appendName(e.name, t)
		e.stage = beforeArgs
	case e.stage == beforeArgs && t.sym == symOpen:
		e.stage = inArgs
	case e.stage == beforeArgs && t.sym == symOther:
		e.name, e.stage = e.name[:0], afterArgs // the rest of the name is computed
	case e.stage != inArgs:
		e.stage = afterArgs
	case e.current.ends(t):
		s.endArg()
		if t.sym == symClose {
			e.stage = afterArgs
		}
	default:
		e.current.add(t)
	}
}

func (s *Scanner) endArg() {
	e := &s.execute
	if len(e.args) < maxArgs && s.found.hasRoom() {
		var arg Arg
		if value, ok := e.current.constant(); ok && e.argBytes < MaxText && !s.hasPlaceholder(value) {
			arg = Arg{Text: string(value), Constant: true}
			e.argBytes += len(value)
		}
		e.args = append(e.args, arg)
	}
	e.current.clear()
}

func (s *Scanner) endExecute() {
	e := &s.execute
	if len(e.name) > 0 && !s.hasPlaceholder(e.name) && s.found.hasRoom() {
		s.found.addOp(Op{Kind: OpExecute, Name: string(e.name), Args: e.args})
	}
	e.args = nil
}
