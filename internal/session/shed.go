package session

import (
	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// MayShed reports whether the request that needs a backend is neither a login nor part of a transaction that has run.
func (s *Session) MayShed() bool { return !s.LoggingIn() && !s.block.moved }

// Shed is Refuse for overload. The request is at the start of data. If it would have begun a transaction, that fails.
// Statements that the client has sent without waiting would otherwise commit one by one.
func (s *Session) Shed(err *proto.Error, data []byte) {
	s.Refuse(err)
	if s.options.Mode != config.StatementMode && !s.block.open {
		s.block.open = s.beginsBlock(data)
	}
}

// beginsBlock reports whether the request at the start of data runs a BEGIN.
func (s *Session) beginsBlock(data []byte) bool {
	parsed := map[string]sqlscan.Effects{}
	for f, ok := proto.Next(data); ok && f.Whole() && f.Kind != proto.Sync; f, ok = proto.Next(data) {
		data = data[f.Size:]
		switch f.Kind {
		case proto.Query:
			text, _, _ := proto.CutString(f.Body())
			return s.statements.Scan(text).Flags&sqlscan.Begins != 0
		case proto.Parse:
			name, text, _, _ := proto.CutParse(f.Body())
			parsed[string(name)] = s.statements.Scan(text)
		case proto.Bind:
			_, name, _, _ := proto.CutBind(f.Body())
			e, parsedHere := parsed[string(name)]
			if st := s.statements.LookupAny(name); st != nil && !parsedHere {
				e = s.statements.Effects(st)
			}
			if e.Flags&sqlscan.Begins != 0 {
				return true
			}
		}
	}
	return false
}
