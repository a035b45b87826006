package sqlscan

import "pooler/internal/proto"

// lexState says what the last byte was part of. It is all that carries a token across chunks.
type lexState uint8

const (
	inSpace lexState = iota
	inWord           // inWord also covers a number or a parameter.
	inPair           // inPair follows a byte that may start a two-byte token.
	inLineComment
	inBlockComment
	afterUAmpersand
	inQuotes
	afterQuote
	inEscape
	inGap // inGap follows a string, which a quote on a later line would continue.
	afterGapDash
	afterDollar
	inTag
	inDollarQuotes
	overLimit // overLimit means that a limit was passed, and the rest cannot be lexed.
)

type lexer struct {
	state    lexState
	resume   lexState // resume is the state that follows a line comment.
	wordKind symbol   // wordKind is symName, symNumber or symParam.
	last     byte     // last is the first half of a possible pair.
	trailing uint8    // trailing counts the bytes left of a multibyte character.
	comments int      // comments is the depth of nested comments.
	offset   int      // offset is the position of the current chunk in the text.
	chunk    []byte   // chunk is set only during lex.
	text     []byte   // text is the start of the current token, where it cannot be a slice of the chunk.
	masked   []byte
	quoting
}

const (
	classSpace = 1 << iota
	classLetter
	classDigit
	classWord
	classNumber
)

var classes = func() (table [256]uint8) {
	for i := range table {
		switch c := byte(i); {
		case c == ' ', c >= '\t' && c <= '\r':
			table[c] = classSpace
		case c >= 0x80, c == '_', lower(c)-'a' < 26:
			table[c] = classLetter | classWord
		case c-'0' < 10:
			table[c] = classDigit | classWord | classNumber
		case c == '$':
			table[c] = classWord
		case c == '.':
			table[c] = classNumber
		}
	}
	return table
}()

func skip(in []byte, i int, class uint8) int {
	for i < len(in) && classes[in[i]]&class != 0 {
		i++
	}
	return i
}

// lex reads syntax from in, where multibyte characters are masked, and the text of tokens from the same places in raw.
// Each step returns the next index, and either advances or changes the state.
func (s *Scanner) lex(in, raw []byte) {
	s.chunk = raw
	for i := 0; i < len(in); {
		switch s.state {
		case inSpace:
			i = s.lexTokens(in, i)
		case inWord:
			i = s.lexWord(in, i)
		case inPair:
			i = s.lexPair(in[i], i)
		case inLineComment:
			for i < len(in) && in[i] != '\n' && in[i] != '\r' {
				i++
			}
			if i < len(in) {
				s.state = s.resume
			}
		case inBlockComment:
			i = s.lexComment(in, i)
		case afterUAmpersand:
			i = s.lexUnicodePrefix(in[i], i)
		case inQuotes:
			i = s.lexQuoted(in, i)
		case afterQuote, inGap, afterGapDash:
			i = s.lexAfterQuote(in[i], i)
		case inEscape:
			i = s.lexEscape(in[i], i)
		case afterDollar, inTag:
			i = s.lexTag(in, i)
		case inDollarQuotes:
			i = s.lexDollarQuoted(in, i)
		case overLimit:
			i = len(in)
		}
	}
	if s.stmt.capturing {
		s.capture()
	}
	s.offset += len(in)
	s.chunk = nil
}

// lexTokens runs until a token needs a state of its own.
func (s *Scanner) lexTokens(in []byte, i int) int {
	for ; i < len(in); i++ {
		if s.canSkim() {
			i = s.skim(in, i)
		}
		c, sym := in[i], symOther
		switch class := classes[c]; {
		case class == classSpace:
			continue
		case class&classLetter != 0:
			end := skip(in, i+1, classWord)
			if end == len(in) || end == i+1 && (in[end] == '\'' || in[end] == '&') {
				s.startWord(symName)
				return i
			}
			word := s.chunk[i:min(end, i+proto.MaxName+1)]
			s.emit(token{text: word, sym: lookup(word)}, s.offset+end)
			i = end - 1
			continue
		case class&classDigit != 0:
			s.startWord(symNumber)
			return i
		}
		switch c {
		case '\'', '"':
			s.openQuotes(c, plainStyle)
			return i + 1
		case '$':
			s.state = afterDollar
			return i + 1
		case '-', '/', '|', ':', '=':
			s.state, s.last = inPair, c
			return i + 1
		case '(':
			sym = symOpen
		case ')':
			sym = symClose
		case ',':
			sym = symComma
		case ';':
			sym = symSemicolon
		case '.':
			sym = symDot
		case '*':
			sym = symStar
		}
		s.emit(token{sym: sym}, s.offset+i+1)
	}
	return i
}

func (s *Scanner) startWord(kind symbol) {
	s.state, s.wordKind, s.text = inWord, kind, s.text[:0]
}

func (s *Scanner) lexWord(in []byte, i int) int {
	class := uint8(classWord)
	if s.wordKind != symName {
		class = classNumber
	}
	end := skip(in, i, class)
	s.text = appendUpTo(s.text, s.chunk[i:end], proto.MaxName+1)
	if end == len(in) {
		return end
	}
	if s.wordKind == symName && len(s.text) == 1 {
		switch prefix, c := lower(s.text[0]), in[end]; {
		case prefix == 'u' && c == '&':
			s.state = afterUAmpersand
			return end + 1
		case c == '\'' && prefixStyle(prefix) != noStyle:
			s.openQuotes(c, prefixStyle(prefix))
			return end + 1
		}
	}
	s.endWord(s.offset + end)
	return end
}

func (s *Scanner) endWord(end int) {
	sym := s.wordKind
	if sym == symName {
		sym = lookup(s.text)
	}
	s.state = inSpace
	s.emit(token{text: s.text, sym: sym}, end)
}

// lexPair splits operators more finely than PostgreSQL, which is safe: a comment starts inside an operator too.
func (s *Scanner) lexPair(c byte, i int) int {
	s.state = inSpace
	sym, next := symOther, i+1
	switch first := s.last; {
	case first == '-' && c == '-':
		s.state, s.resume = inLineComment, inSpace
		return next
	case first == '/' && c == '*':
		s.state, s.comments, s.last = inBlockComment, 1, 0
		return next
	case first == '|' && c == '|':
		sym = symConcat
	case first == ':' && c == ':':
		sym = symCast
	case first == ':' && c == '=', first == '=' && c == '>':
		sym = symArrow
	case first == '=':
		sym, next = symEquals, i
	case first == '-':
		sym, next = symMinus, i
	default:
		next = i
	}
	s.emit(token{sym: sym}, s.offset+next)
	return next
}

func (s *Scanner) lexComment(in []byte, i int) int {
	last := s.last
	for ; i < len(in); i++ {
		switch c := in[i]; {
		case last == '/' && c == '*':
			s.comments++
			last = 0
		case last == '*' && c == '/':
			s.comments--
			if s.comments == 0 {
				s.state = inSpace
				return i + 1
			}
			last = 0
		default:
			last = c
		}
	}
	s.last = last
	return i
}

func (s *Scanner) emit(t token, end int) {
	if s.unicode.stage != notHeld && s.takeUescape(t, end) {
		return
	}
	s.token(t, end)
}

// endInput emits the token that the end of the text completes or cuts off.
func (s *Scanner) endInput() {
	if s.state == inLineComment {
		s.state = s.resume
	}
	switch s.state {
	case inWord:
		s.endWord(s.offset)
	case inPair, afterUAmpersand, afterDollar, inTag, overLimit:
		s.emit(token{sym: symOther}, s.offset)
	case inQuotes, inEscape, inDollarQuotes:
		s.closedAt = s.offset
		s.closeQuotes()
	case afterQuote, inGap, afterGapDash:
		s.closeQuotes()
	}
	if s.unicode.stage != notHeld {
		s.releaseUnicode('\\')
	}
}
