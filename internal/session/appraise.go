package session

import (
	"bytes"
	"sync/atomic"

	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/sqlscan"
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
		if r.simple = true; !ok || len(rest) > 0 || o.ExtendedOnly || !s.appraiseText(text, &r) {
			return Request{}
		}
		return r
	}
	if body, ok := take(proto.Parse); ok {
		name, text, _, ok := cutParse(body)
		if r.parse = r.Size; !ok || len(name) > 0 || !s.appraiseText(text, &r) {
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
		if comment, text, found = bytes.Cut(comment, []byte("*/")); !found || bytes.Contains(comment, []byte("/*")) {
			return false
		}
	}
}

// patternOf hashes a text without its numbers and strings. It is never 0. A false match costs only time.
func patternOf(text []byte) uint64 {
	const offset, prime = 14695981039346656037, 1099511628211 // FNV-1a
	hash, quoted := uint64(offset), false
	for _, c := range text {
		if quoted = quoted != (c == '\''); !quoted && (c < '0' || c > '9') {
			hash = (hash ^ uint64(c)) * prime
		}
	}
	return hash | 1<<63
}

// record remembers which patterns have proved quick. Each place holds a pattern's high bits, and its score in the rest.
type record [1024]atomic.Uint64

const (
	scoreMask    = 0xff
	provenScore  = 8
	topScore     = 64
	slowPenalty  = 16
	barredScore  = scoreMask
	patternShift = 8
)

func (r *record) place(pattern uint64) (place *atomic.Uint64, score uint64) {
	place = &r[pattern>>patternShift%uint64(len(r))]
	if held := place.Load(); held&^scoreMask == pattern&^scoreMask {
		score = held & scoreMask
	}
	return place, score
}

// Proven reports whether requests like r have been quick, so that others may wait behind it.
func (sh *Shared) Proven(r Request) bool {
	_, score := sh.record.place(r.pattern)
	return r.Size > 0 && score >= provenScore && score != barredScore
}

// Judge notes how a request has run. One slow run among many quick ones may be the machine's fault, so it only counts against.
func (sh *Shared) Judge(r Request, quick bool) {
	switch place, score := sh.record.place(r.pattern); {
	case score == barredScore, quick && score == topScore:
	case quick:
		place.Store(r.pattern&^scoreMask | (score + 1))
	default:
		place.Store(r.pattern&^scoreMask | (max(score, slowPenalty) - slowPenalty))
	}
}

// bar is for a request that has changed a setting from inside a function.
func (sh *Shared) bar(pattern uint64) {
	place, _ := sh.record.place(pattern)
	place.Store(pattern | barredScore)
}
