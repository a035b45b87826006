package budget

import (
	"fmt"
	"math"
)

// Unlimited is the size of a budget that nothing bounds.
const Unlimited = math.MaxInt32

// Sum is the arithmetic of an automatic budget.
type Sum struct{ Ceiling, Reserved, Headroom, Others int }

// Left is the budget.
func (s Sum) Left() int { return max(0, s.Ceiling-s.Reserved-s.Headroom-s.Others) }

func (s Sum) String() string {
	return fmt.Sprintf("max_connections %d - %d reserved - %d headroom - %d held by others = %d",
		s.Ceiling, s.Reserved, s.Headroom, s.Others, s.Left())
}

// joinHeadroom is how much of a limit a fleet keeps free, because a newcomer must connect before it can ask for a share.
func joinHeadroom(limit int) int { return min((limit+4)/5, 10) }

// spareBeside is how many of the available connections may stay free as headroom, once each member of a fleet has its monitor
// and one backend. The last of them goes only if there would be no backend at all.
func spareBeside(members, available int) int {
	if available <= members+1 {
		return 0
	}
	return max(1, available-2*members)
}

// Claim is one party's interest in a budget.
type Claim struct {
	Want int // The party would use so many backends now.
	Held int // It has so many, idle ones included.
}

// Divide shares out total. Wants come first, evenly and small ones in full; then what is held, so that nothing is closed
// for nobody; then the rest, so that a burst finds room. What does not divide goes to the claims from index rotation on.
func Divide(total int, claims []Claim, rotation int) []int {
	shares := make([]int, len(claims))
	for _, goal := range []func(Claim) int{
		func(c Claim) int { return c.Want },
		func(c Claim) int { return c.Held },
		func(Claim) int { return Unlimited },
	} {
		for total > 0 {
			level, next, lowest := Unlimited, Unlimited, []int(nil)
			for k := range claims {
				switch i := (k + rotation) % len(claims); {
				case shares[i] >= goal(claims[i]):
				case shares[i] < level:
					level, next, lowest = shares[i], min(level, goal(claims[i])), []int{i}
				case shares[i] == level:
					next, lowest = min(next, goal(claims[i])), append(lowest, i)
				default:
					next = min(next, shares[i])
				}
			}
			if lowest == nil {
				break
			}
			step := max(1, min(next-level, total/len(lowest)))
			for _, i := range lowest[:min(len(lowest), total)] {
				shares[i] += step
				total -= step
			}
		}
	}
	return shares
}
