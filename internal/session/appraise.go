package session

import (
	"bytes"

	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// maxRide bounds a request that may share a write with other clients'.
const maxRide = 8 << 10

// Request is a complete autocommit read at the start of a client's bytes. The zero value is none.
type Request struct {
	Size    int
	pattern uint64 // of its text
	named   *statement
	parse   int // the size of the Parse message that it begins with, or 0
	simple  bool
}

// Appraise looks for a request that is sure to end idle and, as far as its text shows, touches no connection state.
func (s *Session) Appraise(data []byte) Request {
	o := s.options
	if s.keyData != nil || s.skipping || s.canceled || s.listener != nil || s.request.remaining > 0 ||
		o.Mode == config.SessionMode || o.CheckAlways || o.ResetAlways {
		return Request{}
	}
	return s.outline(data)
}

func (s *Session) outline(data []byte) (r Request) {
	o := s.options
	data = data[:min(len(data), maxRide)]
	take := func(kind byte) ([]byte, bool) {
		f, ok := proto.Next(data[r.Size:])
		if !ok || f.Kind != kind || !f.Whole() || f.CheckRequest(o.MaxPacketSize) != nil {
			return nil, false
		}
		r.Size += f.Size
		return f.Body(), true
	}
	if body, ok := take(proto.Query); ok {
		text, rest, ok := proto.CutString(body)
		r.simple = true
		if !ok || len(rest) > 0 || o.ExtendedOnly || !s.appraiseText(text, &r) {
			return Request{}
		}
		return r
	}
	if body, ok := take(proto.Parse); ok {
		name, text, _, ok := cutParse(body)
		r.parse = r.Size
		if !ok || len(name) > 0 || !s.appraiseText(text, &r) {
			return Request{}
		}
	}
	body, _ := take(proto.Bind)
	portal, name, _, ok := cutBind(body)
	if !ok || len(portal) > 0 || (r.parse > 0) != (len(name) == 0) || r.parse == 0 && !s.appraiseNamed(name, &r) {
		return Request{}
	}
	if body, ok := take(proto.Describe); ok && string(body) != "P\x00" {
		return Request{}
	}
	if body, _ := take(proto.Execute); string(body) != "\x00\x00\x00\x00\x00" { // the unnamed portal, and all its rows
		return Request{}
	}
	if _, ok := take(proto.Sync); !ok {
		return Request{}
	}
	return r
}

func (s *Session) appraiseText(text []byte, r *Request) bool {
	if !isSelect(text) {
		return false
	}
	found := sqlscan.Scan(text, s.parsing.scan)
	r.pattern = patternOf(text)
	return found.Statements == 1 && !effectsOf(found).notable()
}

func (s *Session) appraiseNamed(name []byte, r *Request) bool {
	st := s.named(name)
	if st == nil || !s.mapsNames || st.fromSQL || st.effects.notable() || !st.shape.Known() {
		return false
	}
	if !st.appraised {
		if text := []byte(st.text()); isSelect(text) {
			st.pattern = patternOf(text)
		}
		st.appraised = true
	}
	r.named, r.pattern = st, st.pattern
	return st.pattern != 0
}

// isSelect allows the comments that frameworks put first. A nested one is left to the ordinary path.
func isSelect(text []byte) bool {
	const keyword = "select"
	for {
		text = bytes.TrimLeft(text, " \t\r\n")
		comment, found := bytes.CutPrefix(text, []byte("/*"))
		if !found {
			return len(text) > len(keyword) && bytes.EqualFold(text[:len(keyword)], []byte(keyword))
		}
		comment, text, found = bytes.Cut(comment, []byte("*/"))
		if !found || bytes.Contains(comment, []byte("/*")) {
			return false
		}
	}
}
