package classify

import "sync/atomic"

// Latencies remembers which fingerprints have been fast. Any goroutine may use it.
// Each element holds the high bits of a fingerprint, and its score in the low byte.
type Latencies [1024]atomic.Uint64

const (
	scoreBits     = 8
	scoreMask     = 1<<scoreBits - 1
	fastScore     = 8
	topScore      = 64
	slowPenalty   = 16
	excludedScore = scoreMask
)

func (l *Latencies) find(fingerprint uint64) (element *atomic.Uint64, score uint64) {
	element = &l[fingerprint>>scoreBits%uint64(len(l))]
	if held := element.Load(); held&^scoreMask == fingerprint&^scoreMask {
		score = held & scoreMask
	}
	return element, score
}

// KnownFast reports whether the statement has been fast so often that other clients may wait behind it.
func (l *Latencies) KnownFast(fingerprint uint64) bool {
	_, score := l.find(fingerprint)
	return score >= fastScore && score != excludedScore
}

// Record notes one run. A slow run only lowers the score, because one among many may be the machine's fault.
func (l *Latencies) Record(fingerprint uint64, fast bool) {
	switch element, score := l.find(fingerprint); {
	case score == excludedScore, fast && score == topScore:
	case fast:
		element.Store(fingerprint&^scoreMask | (score + 1))
	default:
		element.Store(fingerprint&^scoreMask | (max(score, slowPenalty) - slowPenalty))
	}
}

// Exclude keeps a statement from being known as fast, however it runs from now on.
func (l *Latencies) Exclude(fingerprint uint64) {
	element, _ := l.find(fingerprint)
	element.Store(fingerprint | excludedScore)
}
