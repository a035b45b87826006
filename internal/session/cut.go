package session

import (
	"bytes"

	"pooler/internal/proto"
)

// cutParse splits a Parse. The body is the text, a NUL and the parameter types.
func cutParse(message []byte) (name, text, body []byte, ok bool) {
	name, body, ok = proto.CutString(message)
	if ok {
		text, _, ok = proto.CutString(body)
	}
	return name, text, body, ok
}

func cutBind(message []byte) (portal, name, tail []byte, ok bool) {
	portal, tail, ok = proto.CutString(message)
	if ok {
		name, tail, ok = proto.CutString(tail)
	}
	return portal, name, tail, ok
}

// cutTarget splits a Describe or a Close.
func cutTarget(message []byte) (kind byte, name []byte, ok bool) {
	if len(message) < 2 || bytes.IndexByte(message[1:], 0) != len(message)-2 {
		return 0, nil, false
	}
	return message[0], message[1 : len(message)-1], true
}

// hasLongTarget finds a Describe or Close that is too long for PostgreSQL only by its statement's name. PgBouncer
// replaces names, so applications behind it may have any.
func (s *Session) hasLongTarget(f proto.Frame) bool {
	if f.Size <= proto.SmallMessage || f.Kind != proto.Describe && f.Kind != proto.Close || !s.mapsNames {
		return false
	}
	allowed := f.Size <= maxBuffered && (s.options.MaxPacketSize <= 0 || f.Size <= s.options.MaxPacketSize)
	return allowed && (len(f.Body()) == 0 || f.Body()[0] == proto.Statement)
}

// shortenTarget keeps the part of the name that counts.
func shortenTarget(f proto.Frame) proto.Frame {
	kind, name, ok := cutTarget(f.Body())
	if !ok {
		return f
	}
	var short proto.Output
	short.Message(f.Kind, string(kind), string(proto.CutName(name)), nul)
	f, _ = proto.Next(short.Bytes())
	return f
}
