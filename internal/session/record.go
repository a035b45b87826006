package session

import "sync/atomic"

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

// patternOf hashes a text without its numbers and strings. It is never 0. A false match costs only time.
func patternOf(text []byte) uint64 {
	const offset, prime = 14695981039346656037, 1099511628211 // FNV-1a
	hash, quoted := uint64(offset), false
	for _, c := range text {
		quoted = quoted != (c == '\'')
		if !quoted && (c < '0' || c > '9') {
			hash = (hash ^ uint64(c)) * prime
		}
	}
	return hash | 1<<63
}
