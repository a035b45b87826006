package session

import "pooler/internal/sql/sqlscan"

// effects is what a text may do, in a form that is small for the many that do nothing.
type effects struct {
	flags  sqlscan.Flags
	detail *sqlscan.Result // nil unless the text names something
}

func effectsOf(result sqlscan.Result) effects {
	e := effects{flags: result.Flags}
	if len(result.Ops)+len(result.Settings)+len(result.Mentions) > 0 {
		detail := result
		e.detail = &detail
	}
	return e
}

func (s *Session) scan(text []byte) effects { return effectsOf(sqlscan.Scan(text, s.parsing.scan)) }

func (e effects) notable() bool { return e.flags != 0 || e.detail != nil }

func (e effects) ops() []sqlscan.Op {
	if e.detail == nil {
		return nil
	}
	return e.detail.Ops
}
