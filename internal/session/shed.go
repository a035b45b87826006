package session

import (
	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// Shed is Refuse for overload. The request is at the start of data. If it would have begun a transaction, and the client
// has sent more without waiting, that transaction fails. Its other statements would otherwise commit one by one.
func (s *Session) Shed(err *proto.Error, data []byte) {
	s.Refuse(err)
	if s.options.Mode == config.StatementMode || s.block.open {
		return
	}
	begins := false
	for f, ok := proto.Next(data); ok && f.Whole(); f, ok = proto.Next(data) {
		begins = begins || s.effectsOf(f).Flags&sqlscan.Begins != 0
		data = data[f.Size:]
		if f.Kind == proto.Query || f.Kind == proto.Sync {
			s.block.open = begins && len(data) > 0
			return
		}
	}
}

// effectsOf returns what a whole request's text may do, or that of the named statement that it binds.
func (s *Session) effectsOf(f proto.Frame) sqlscan.Effects {
	switch f.Kind {
	case proto.Query:
		text, _, _ := proto.CutString(f.Body())
		return s.statements.Scan(text)
	case proto.Parse:
		if name, text, _, ok := proto.CutParse(f.Body()); ok && len(name) == 0 {
			return s.statements.Scan(text)
		}
	case proto.Bind:
		_, name, _, _ := proto.CutBind(f.Body())
		if st := s.statements.Lookup(name); st != nil && len(name) > 0 {
			return s.statements.Effects(st)
		}
	}
	return sqlscan.Effects{}
}
