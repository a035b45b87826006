package budget

import (
	"math/rand/v2"
	"time"
)

// While a limit is full, a member that has no connection cannot log in to ask for a share. So the members that have
// backends then take turns: each frees one place now and then, for long enough that another can take it.

const (
	// A turn doubles in length each time that the member gets its place back unopposed.
	shortestTurn = time.Second
	longestTurn  = 8 * time.Second
	// turnGap is how long the place stays free. A member that was refused tries again sooner than that.
	turnGap = time.Second
	// releaseTimeout is how long the other backends are held back for one that no client releases.
	releaseTimeout = 5 * time.Second
)

// turn is this member's use of one full limit.
type turn struct {
	length time.Duration
	endsAt time.Time

	// The rest is set while the member frees a place.
	endedAt, freedAt time.Time
	keep             int // The pools keep so many backends.
	gap              time.Duration
}

// begin adds a random part, so that no two members keep passing the place to each other ahead of a third.
func (tn *turn) begin(length time.Duration, now time.Time) {
	*tn = turn{length: length, endsAt: now.Add(length + rand.N(length/2))}
}

// advance reports whether the member is freeing a place.
func (tn *turn) advance(lim *limit, now time.Time) bool {
	full := lim.occupied+lim.inUse() >= lim.ceiling
	if tn.endedAt.IsZero() {
		switch {
		case full && lim.pooled == 0:
			tn.begin(shortestTurn, now)
			return false
		case !full:
			tn.begin(tn.length, now)
			return false
		case lim.want() < lim.pooled: // The place of a spare backend stays free by itself.
		case now.Before(tn.endsAt):
			return false
		default:
			tn.gap = turnGap
		}
		tn.endedAt, tn.keep = now, lim.pooled-1
	}
	if tn.freedAt.IsZero() && lim.pooled <= tn.keep {
		tn.freedAt = now
	}
	over := !tn.freedAt.IsZero() && now.Sub(tn.freedAt) >= tn.gap
	pointless := tn.freedAt.IsZero() && (!full || tn.keep > 0 && now.Sub(tn.endedAt) >= releaseTimeout)
	if over || pointless {
		tn.begin(min(2*tn.length, longestTurn), now)
		return false
	}
	return true
}

// applyTurnsLocked lowers the limits at which the member is freeing a place.
func (t *Tracker) applyTurnsLocked(s *server, now time.Time) {
	if !t.inFleetLocked() {
		return
	}
	for who, tn := range s.turns {
		if s.limits[who] == nil && now.Sub(tn.endsAt) > longestTurn {
			delete(s.turns, who)
		}
	}
	for who, lim := range s.limits {
		tn := s.turns[who]
		if tn == nil && lim.pooled == 0 {
			continue
		}
		if tn == nil {
			tn = new(turn)
			tn.begin(shortestTurn, now)
			s.turns[who] = tn
		}
		if tn.advance(lim, now) {
			lim.size = min(lim.size, lim.helpers+tn.keep)
			lim.borrowable = 0
		}
	}
}
