package budget

import (
	"testing"
	"time"
)

func fullLimit(pooled, want int) *limit {
	lim := newLimit()
	lim.ceiling, lim.occupied, lim.pooled = 4, 4-pooled, pooled
	lim.partOf("hosts").Want = want
	return lim
}

func TestABusyMemberFreesOnePlaceForAGapAfterItsTurn(t *testing.T) {
	var tn turn
	start := time.Now()
	tn.begin(shortestTurn, start)
	equal(t, "freeing during the turn", tn.advance(fullLimit(2, 5), start), false)
	end := start.Add(2 * shortestTurn)
	equal(t, "freeing after it", tn.advance(fullLimit(2, 5), end), true)
	equal(t, "backends kept", tn.keep, 1)
	released := end.Add(3 * turnGap)
	equal(t, "freeing once a client has released one", tn.advance(fullLimit(1, 5), released), true)
	equal(t, "freeing after the gap", tn.advance(fullLimit(1, 5), released.Add(turnGap)), false)
	equal(t, "the next turn", tn.length, 2*shortestTurn)
}

func TestASpareBackendGoesAtOnceAndWithoutAGap(t *testing.T) {
	var tn turn
	now := time.Now()
	tn.begin(longestTurn, now)
	equal(t, "freeing", tn.advance(fullLimit(2, 1), now), true)
	equal(t, "freeing once it has closed", tn.advance(fullLimit(1, 1), now), false)
}

func TestThereAreNoTurnsWhileANewcomerCanLogIn(t *testing.T) {
	var tn turn
	now := time.Now()
	tn.begin(shortestTurn, now)
	lim := fullLimit(2, 5)
	lim.ceiling++
	equal(t, "freeing", tn.advance(lim, now.Add(time.Hour)), false)
}

func TestOptionalHelpersLeaveThePoolsTheirLastPlace(t *testing.T) {
	for size, want := range map[int]int{1: 0, 2: 1, 3: 1, 10: 5} {
		lim := newLimit()
		lim.size, lim.pooled = size, 1
		for lim.allowsWatchers(1) {
			(&place{use: Watcher, admittedAt: time.Now()}).countIn(lim)
		}
		equal(t, "watchers", lim.watchers, want)
	}
	lim := newLimit()
	lim.size, lim.pooled = 1, 1
	(&place{use: monitoring}).countIn(lim)
	equal(t, "for pools while a monitor waits", lim.forPools(), 1)
}
