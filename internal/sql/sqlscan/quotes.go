package sqlscan

import "bytes"

// maxHeld bounds what must be kept whole to be lexed: a dollar quote's tag, and a U& string.
const maxHeld = 64 << 10

type style uint8

const (
	noStyle style = iota
	plainStyle
	escapeStyle
	bitStyle
	unicodeStyle
)

func prefixStyle(prefix byte) style {
	switch prefix {
	case 'e':
		return escapeStyle
	case 'n':
		return plainStyle
	case 'b', 'x':
		return bitStyle
	}
	return noStyle
}

// quoting is the lexer's state inside a string or a quoted name.
type quoting struct {
	quote    byte // quote is ', " or $.
	style    style
	newline  bool // newline means that the gap after the string holds a line break.
	streamed bool // streamed means that the content goes to the nested Scanner.
	closedAt int
	tag      []byte // tag includes both dollar signs.
	matched  int    // matched counts the bytes of tag that the text so far ends with.
	escape   escape
}

func (s *Scanner) openQuotes(quote byte, style style) {
	if quote == '\'' && style == plainStyle && s.opts.BackslashEscapes {
		style = escapeStyle
	}
	if s.unicode.stage == held || s.unicode.stage == afterUescape && style == unicodeStyle {
		s.releaseUnicode('\\')
	}
	s.state = inQuotes
	s.quote = quote
	s.style = style
	s.text = s.text[:0]
	s.streamed = quote != '"' && style != unicodeStyle && s.unicode.stage == notHeld && s.openNested()
}

// content takes the next bytes of the quoted value.
func (s *Scanner) content(value []byte) {
	if s.style == unicodeStyle {
		s.unicode.raw = appendUpTo(s.unicode.raw, value, maxHeld)
		return
	}
	s.text = appendUpTo(s.text, value, maxLiteral)
	if s.streamed {
		s.nested.scanner.Feed(value)
	}
}

func (s *Scanner) closeQuotes() {
	s.state = inSpace
	s.tag = release(s.tag)
	switch s.style {
	case unicodeStyle:
		s.unicode.stage, s.unicode.quote, s.unicode.end = held, s.quote, s.closedAt
	case bitStyle:
		s.emit(token{sym: symOther}, s.closedAt)
	default:
		s.emit(quotedToken(s.quote, s.text), s.closedAt)
	}
}

func quotedToken(quote byte, value []byte) token {
	switch {
	case quote == '"':
		return token{text: value, sym: lookupQuoted(value), quoted: true}
	case len(value) >= maxLiteral:
		return token{text: value, sym: symLongString}
	}
	return token{text: value, sym: symString}
}

func (s *Scanner) lexQuoted(in []byte, i int) int {
	end := i
	if s.style == escapeStyle {
		for end < len(in) && in[end] != '\'' && in[end] != '\\' {
			end++
		}
	} else {
		end = find(in, i, s.quote)
	}
	s.content(s.chunk[i:end])
	switch {
	case end == len(in):
		return end
	case in[end] == '\\':
		s.state, s.escape = inEscape, escape{}
	default:
		s.state = afterQuote
		s.closedAt = s.offset + end + 1
		s.newline = false
	}
	return end + 1
}

// find returns the index of the next c, or the end.
func find(in []byte, i int, c byte) int {
	if n := bytes.IndexByte(in[i:], c); n >= 0 {
		return i + n
	}
	return len(in)
}

// lexAfterQuote finds out whether a quote was doubled, is continued on a later line, or ended the token.
func (s *Scanner) lexAfterQuote(c byte, i int) int {
	switch {
	case s.state == afterGapDash && c == '-':
		s.state, s.resume = inLineComment, inGap
	case s.state == afterGapDash:
		s.closeQuotes()
		s.state, s.last = inPair, '-'
		return i
	case c == s.quote && s.state == afterQuote:
		s.state = inQuotes
		s.content(s.chunk[i : i+1])
	case c == s.quote && s.newline:
		s.state = inQuotes
	case s.quote == '\'' && classes[c] == classSpace:
		s.state = inGap
		s.newline = s.newline || c == '\n' || c == '\r'
	case s.quote == '\'' && c == '-':
		s.state = afterGapDash
	default:
		s.closeQuotes()
		return i
	}
	return i + 1
}

func (s *Scanner) lexTag(in []byte, i int) int {
	if s.state == afterDollar {
		if classes[in[i]]&classDigit != 0 {
			s.startWord(symParam)
			return i
		}
		s.state = inTag
		s.tag = append(s.tag[:0], '$')
	}
	end := skip(in, i, classLetter|classDigit)
	s.tag = appendUpTo(s.tag, s.chunk[i:end], maxHeld)
	switch {
	case len(s.tag) == maxHeld:
		s.state, s.tag = overLimit, nil
	case end == len(in):
	case in[end] == '$':
		s.tag = append(s.tag, '$')
		s.matched = 0
		s.openQuotes('$', plainStyle)
		s.state = inDollarQuotes
		return end + 1
	default:
		s.state = inSpace
		s.emit(token{sym: symOther}, s.offset+end)
	}
	return end
}

// lexDollarQuoted never backs up: a tag holds no dollar sign, so no match starts inside a failed one.
func (s *Scanner) lexDollarQuoted(in []byte, i int) int {
	if s.matched == 0 {
		end := find(in, i, '$')
		s.content(s.chunk[i:end])
		i = end
	}
	for ; i < len(in); i++ {
		if s.chunk[i] != s.tag[s.matched] {
			s.content(s.tag[:s.matched])
			s.matched = 0
			return i
		}
		s.matched++
		if s.matched == len(s.tag) {
			s.closedAt = s.offset + i + 1
			s.closeQuotes()
			return i + 1
		}
	}
	return i
}
