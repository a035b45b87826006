package session

import "pooler/internal/server/catalog"

// followDDL takes a command tag. It needs no scan, so it also sees the migrations of a client in session mode.
func (s *Session) followDDL(tag []byte) {
	b := s.backend
	switch {
	case string(tag) == "COMMIT\x00":
		s.announceDDL() // With AND CHAIN, no ReadyForQuery says idle.
	case catalog.DefinesCode(tag), string(tag) == "DO\x00" && !s.state.Tracks():
		b.definedCode = true
	}
}

// announceDDL runs before the client hears that its transaction has ended.
func (s *Session) announceDDL() {
	if b := s.backend; b.definedCode && s.options.Changes != nil {
		b.definedCode = false
		s.options.Changes.Note()
	}
}
