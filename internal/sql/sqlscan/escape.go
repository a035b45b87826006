package sqlscan

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// escape is a numeric backslash escape under way in an escape string.
type escape struct {
	value   rune
	base    rune // base is 0 right after the backslash.
	digits  uint8
	limit   uint8
	unicode bool
}

func (s *Scanner) lexEscape(c byte, i int) int {
	e := &s.escape
	if e.base == 0 {
		switch {
		case c-'0' < 8:
			e.base, e.limit = 8, 3
			return i
		case c == 'x':
			e.base, e.limit = 16, 2
		case c == 'u':
			e.base, e.limit, e.unicode = 16, 4, true
		case c == 'U':
			e.base, e.limit, e.unicode = 16, 8, true
		default:
			if n := strings.IndexByte("bfnrtv", c); n >= 0 {
				s.escaped(append(s.scratch[:0], "\b\f\n\r\t\v"[n]))
			} else {
				s.escaped(append(s.scratch[:0], s.chunk[i]))
			}
		}
		return i + 1
	}
	digit := rune(strings.IndexByte("0123456789abcdef"[:e.base], lower(c)))
	switch {
	case digit >= 0 && e.digits < e.limit:
		e.value = e.value*e.base + digit
		e.digits++
		return i + 1
	case e.digits == 0:
		s.escaped(append(s.scratch[:0], 'x'))
	case e.unicode || s.opts.Encoding != asciiSafe:
		s.escaped(s.opts.Encoding.appendRune(s.scratch[:0], e.value))
	default:
		s.escaped(append(s.scratch[:0], byte(e.value)))
	}
	return i
}

func (s *Scanner) escaped(value []byte) {
	s.state, s.scratch = inQuotes, value
	s.content(value)
}

// appendRune appends an escaped character. Where UTF-8 would swallow the byte after it, a stand-in letter does.
func (e Encoding) appendRune(dst []byte, r rune) []byte {
	if e != asciiSafe && uint32(r) >= utf8.RuneSelf {
		return append(dst, 0xe0, 0xe0)
	}
	return utf8.AppendRune(dst, r)
}

// unicodeToken is a U& string or name. It is held back because a UESCAPE clause after it can change its meaning.
type unicodeToken struct {
	stage uint8
	quote byte
	end   int
	raw   []byte
	value []byte
}

const (
	notHeld = iota
	held
	afterUescape
)

func (s *Scanner) lexUnicodePrefix(c byte, i int) int {
	if c == '\'' || c == '"' {
		s.openQuotes(c, unicodeStyle)
		return i + 1
	}
	s.endWord(s.offset + i - 1)
	s.emit(token{sym: symOther}, s.offset+i)
	return i
}

// takeUescape reports whether t is part of the held token's UESCAPE clause.
func (s *Scanner) takeUescape(t token, end int) bool {
	switch u := &s.unicode; {
	case u.stage == held && t.sym == kwUescape:
		u.stage = afterUescape
		return true
	case u.stage == afterUescape && t.sym == symString && len(t.text) == 1:
		u.end = end
		s.releaseUnicode(t.text[0])
		return true
	}
	s.releaseUnicode('\\')
	return false
}

func (s *Scanner) releaseUnicode(mark byte) {
	u := &s.unicode
	u.stage = notHeld
	u.value = s.opts.Encoding.appendUnescaped(u.value, u.raw, mark)
	if u.quote == '\'' && s.openNested() {
		s.nested.scanner.Feed(u.value)
		if len(u.raw) == maxHeld {
			s.found.flags |= unreadable
		}
	}
	s.token(quotedToken(u.quote, u.value), u.end)
	u.raw, u.value = release(u.raw), release(u.value)
}

func (e Encoding) appendUnescaped(dst, raw []byte, mark byte) []byte {
	var high rune
	for len(raw) > 0 {
		if raw[0] != mark {
			n := min(len(raw), 1+int(e.trailing(raw[0])))
			dst, raw = append(dst, raw[:n]...), raw[n:]
			continue
		}
		from, to := 1, 5
		switch {
		case len(raw) > 1 && raw[1] == mark:
			dst, raw = append(dst, mark), raw[2:]
			continue
		case len(raw) > 1 && raw[1] == '+':
			from, to = 2, 8
		}
		to = min(to, len(raw))
		code, err := strconv.ParseUint(string(raw[from:to]), 16, 24)
		if err != nil {
			break // the server rejects the statement
		}
		raw = raw[to:]
		switch r := rune(code); {
		case high != 0:
			dst, high = e.appendRune(dst, utf16.DecodeRune(high, r)), 0
		case utf16.IsSurrogate(r):
			high = r
		default:
			dst = e.appendRune(dst, r)
		}
	}
	return dst
}
