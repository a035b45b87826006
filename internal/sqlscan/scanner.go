package sqlscan

// Scanner scans a text that arrives in chunks. The zero value is ready for use.
type Scanner struct{ opts Options }

// Reset starts a new text.
func (s *Scanner) Reset(opts Options) { s.opts = opts }

// Feed scans the next chunk, and does not keep it.
func (s *Scanner) Feed([]byte) {}

// Finish ends the text.
func (s *Scanner) Finish() Result { return Result{} }

// Scan scans a whole text.
func Scan([]byte, Options) Result { return Result{} }
