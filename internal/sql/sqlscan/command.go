package sqlscan

import (
	"bytes"

	"pooler/internal/proto"
)

// maxHead is enough tokens for any command that is read whole. Only a long list of values exceeds it, and values are ignored.
const maxHead = 32

// head holds the tokens after the verb of a short command. A name's text is its identifier, and a short string's
// its value. No other token has any.
type head struct {
	tokens words
	names  []byte
}

func (h *head) clear() { h.tokens, h.names = h.tokens[:0], h.names[:0] }

func (h *head) add(t token, encoding Encoding) {
	if len(h.tokens) == maxHead {
		return
	}
	start := len(h.names)
	if t.isName() {
		h.names = encoding.appendName(h.names, t)
	} else if t.sym == symString && len(t.text) <= proto.MaxName {
		h.names = append(h.names, t.text...)
	}
	h.tokens = append(h.tokens, token{text: h.names[start:], sym: t.sym})
}

type words []token

// at returns symNone past the end.
func (w words) at(i int) symbol {
	if i < len(w) {
		return w[i].sym
	}
	return symNone
}

// dotted returns the length of the name a.b.c that w starts with.
func (w words) dotted() int {
	if w.at(0) < symName {
		return 0
	}
	n := 1
	for w.at(n) == symDot && w.at(n+1) >= symName {
		n += 2
	}
	return n
}

func (s *Scanner) command(w words) {
	switch s.stmt.verb {
	case kwCreate, kwAlter, kwInert:
		s.databaseCommand(w)
	case kwSet:
		s.set(w)
	case kwReset:
		s.reset(w)
	case kwShow:
		if n := w.dotted(); s.opts.Mentions && n > 1 {
			s.found.mentions.add(s.settingName(w[:n]))
		}
	case kwDiscard:
		switch w.at(0) {
		case kwAll:
			s.found.flags |= listedSetting
			s.addOp(OpDiscardAll, nil, false)
		case kwSequences:
			s.addOp(OpDiscardSequences, nil, false)
		case kwTemp:
			s.found.flags |= Temporary
		}
	case kwDeallocate:
		s.found.flags |= Prepares
		if len(w) > 1 && w.at(0) == kwPrepare {
			w = w[1:]
		}
		if w.at(0) == kwAll {
			s.addOp(OpDeallocateAll, nil, false)
		} else {
			s.addNamedOp(OpDeallocate, w)
		}
	case kwListen:
		s.found.flags |= Listens
		s.addNamedOp(OpListen, w)
	case kwUnlisten:
		s.found.flags |= Listens
		if len(w) == 1 && w.at(0) == symStar {
			s.addOp(OpUnlistenAll, nil, false)
		} else {
			s.addNamedOp(OpUnlisten, w)
		}
	}
}

// addNamedOp adds nothing for a syntax error, or for a name that dynamic SQL computes.
func (s *Scanner) addNamedOp(kind OpKind, w words) {
	if len(w) == 1 && w[0].isName() && !s.hasPlaceholder(w[0].text) {
		s.addOp(kind, w[0].text, false)
	}
}

func (s *Scanner) addOp(kind OpKind, name []byte, local bool) {
	if s.found.hasRoom() {
		s.found.addOp(Op{Kind: kind, Name: string(name), Local: local})
	}
}

// flagString looks at a string for the name of a setting, and for pg_temp in the value of one.
func (s *Scanner) flagString(t token) {
	st := &s.stmt
	if st.verb == kwSet || len(s.calls) > 0 {
		s.scratch = s.opts.Encoding.appendLower(s.scratch[:0], t.text)
		if bytes.Contains(s.scratch, []byte("pg_temp")) {
			s.found.flags |= Temporary
		}
	}
	if !isCustomName(t.text) {
		return
	}
	s.scratch = s.opts.Encoding.appendLower(s.scratch[:0], t.text)
	if s.opts.Mentions && st.prev == symOpen && st.prev2 == idCurrentSetting {
		s.found.mentions.add(s.scratch)
	} else if len(s.found.literals.entries) < maxNames {
		s.found.literals.add(s.scratch)
	}
}

// isCustomName reports whether text is two or more identifiers with dots between them.
func isCustomName(text []byte) bool {
	if len(text) > 4*proto.MaxName {
		return false
	}
	parts := 0
	for i := 0; i < len(text) && classes[text[i]]&classLetter != 0; i++ {
		i = skip(text, i, classWord)
		parts++
		if i == len(text) {
			return parts > 1
		}
		if text[i] != '.' {
			break
		}
	}
	return false
}
