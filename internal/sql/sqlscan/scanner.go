package sqlscan

import "sync"

// Scanner scans a text that arrives in chunks. The zero value is ready for use. It belongs to one goroutine at a time.
type Scanner struct {
	opts    Options
	dialect dialect
	level   uint8 // level is how many strings enclose this text.

	lexer
	stmt       statement
	statements int
	found      findings
	naming     naming

	// The rest serves the few statements that need more than their keywords. Buffers are kept for the next text.
	unicode unicodeToken
	head    head
	calls   []call
	prepare preparation
	execute execution
	nested  nesting
	scratch []byte
	key     []byte
}

// dialect says where a text comes from.
type dialect uint8

const (
	plainSQL   dialect = iota
	plpgsql            // plpgsql is the body of a DO block.
	dynamicSQL         // dynamicSQL is the strings in such a body, with a placeholder for each computed part.
)

// Reset starts a new text.
func (s *Scanner) Reset(opts Options) {
	if s.offset != 0 {
		s.end() // This unwinds a text that was abandoned.
		s.clear()
	}
	s.opts = opts
}

// Feed scans the next chunk, and does not keep it.
func (s *Scanner) Feed(chunk []byte) {
	switch {
	case s.opts.Catalog == nil:
		s.feed(chunk)
	case s.dialect == dynamicSQL:
		s.feedDynamic(chunk)
	default:
		s.noteUnnamed(chunk)
		s.feed(chunk)
	}
}

func (s *Scanner) feed(chunk []byte) {
	if s.opts.Encoding == asciiSafe {
		s.lex(chunk, chunk)
		return
	}
	// The lexer decides on a copy in which no part of a multibyte character looks like ASCII.
	for len(chunk) > 0 {
		s.masked = appendUpTo(s.masked[:0], chunk, maxLiteral)
		s.trailing = s.opts.Encoding.mask(s.masked, s.trailing)
		s.lex(s.masked, chunk[:len(s.masked)])
		chunk = chunk[len(s.masked):]
	}
}

// Finish ends the text. The Scanner is then ready for another with the same Options.
func (s *Scanner) Finish() Result {
	s.end()
	return s.result()
}

func (s *Scanner) result() Result {
	result := Result{Statements: s.statements}
	s.found.export(&result)
	s.clear()
	return result
}

func (s *Scanner) end() {
	s.endInput()
	s.endStatement()
	if s.state == overLimit {
		s.found.flags |= unreadable
	}
	if s.dialect == plpgsql {
		s.endBlock()
	}
}

func (s *Scanner) clear() {
	s.state, s.offset, s.trailing, s.statements = inSpace, 0, 0, 0
	s.found.clear()
	s.naming = naming{last: s.naming.last[:0]}
}

// scannerPool holds the Scanners of Scan, whose buffers make it free of allocation.
var scannerPool = sync.Pool{New: func() any { return new(Scanner) }}

// routineScanners are those of ScanRoutine. A source is a string, as the body of a DO block is.
var routineScanners = sync.Pool{New: func() any { return &Scanner{level: 1} }}

// Scan scans a whole text.
func Scan(text []byte, opts Options) Result {
	s := scannerPool.Get().(*Scanner)
	s.opts = opts
	s.Feed(text)
	result := s.Finish()
	scannerPool.Put(s)
	return result
}
