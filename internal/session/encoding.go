package session

import (
	"strings"
	"unicode/utf8"

	"pooler/internal/sql/charset"
)

// settingName spells a name from the client as the server keeps it.
func (s *Session) settingName(text string) (string, bool) {
	name, ok := s.toServerEncoding(text)
	return lowerASCII(name), ok && len(name) <= maxSettingName && !strings.Contains(name, nul)
}

func (s *Session) toServerEncoding(text string) (string, bool) {
	server := s.told.Get("server_encoding")
	converted, err := charset.Convert([]byte(text), s.told.Get("client_encoding"), server)
	return string(converted), err == nil && (server != "UTF8" || utf8.Valid(converted))
}

func (s *Session) toClientEncoding(text string) (string, error) {
	converted, err := charset.Convert([]byte(text), s.told.Get("server_encoding"), s.told.Get("client_encoding"))
	return string(converted), err
}

// lowerASCII folds a name as PostgreSQL does, and leaves other encodings' bytes alone.
func lowerASCII(name string) string {
	folded := []byte(name)
	for i, c := range folded {
		if c >= 'A' && c <= 'Z' {
			folded[i] = c | 0x20
		}
	}
	return string(folded)
}
