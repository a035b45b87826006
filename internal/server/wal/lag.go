package wal

import (
	"time"

	"pooler/internal/pool"
)

// maxBehind bounds the positions that are remembered for a standby that does not catch up.
const maxBehind = 256

// lag measures by the pooler's own clock how far a standby is behind.
type lag struct {
	// covered is the latest position that it has reached, and behind has the later ones, oldest first.
	covered Position
	behind  []Position
	askedAt pool.Instant
}

func (l *lag) add(p Position) {
	l.askedAt = p.at
	if len(l.behind) == maxBehind {
		for i := range maxBehind / 2 {
			l.behind[i] = l.behind[2*i]
		}
		l.behind = l.behind[:maxBehind/2]
	}
	l.behind = append(l.behind, p)
}

// follow also drops the positions of an earlier primary.
func (l *lag) follow(r replay, primary *Host) {
	for len(l.behind) > 0 && (l.behind[0].primary != primary || r.reaches(l.behind[0])) {
		if l.behind[0].primary == primary {
			l.covered = l.behind[0]
		}
		l.behind = l.behind[1:]
	}
}

// at counts a primary that has not been heard from as lag too, since it may have committed anything.
func (l *lag) at(now pool.Instant) time.Duration {
	if len(l.behind) > 0 {
		return now - l.behind[0].at
	}
	return max(now-l.askedAt-2*quietInterval, 0)
}
