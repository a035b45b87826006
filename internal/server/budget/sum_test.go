package budget

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestTheSumShowsItsArithmeticAndIsNeverNegative(t *testing.T) {
	if got, want := (Sum{100, 3, 2, 15}).String(), "max_connections 100 - 3 reserved - 2 headroom - 15 held by others = 80"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if left := (Sum{10, 3, 2, 7}).Left(); left != 0 {
		t.Errorf("left: %d", left)
	}
}

func TestDivideServesWantsThenHoldingsThenEveryone(t *testing.T) {
	for name, c := range map[string]struct {
		total, turn int
		claims      []Claim
		want        []int
	}{
		"equal wants":            {10, 0, []Claim{{20, 10}, {20, 0}}, []int{5, 5}},
		"a small want in full":   {10, 0, []Claim{{20, 0}, {2, 0}, {20, 0}}, []int{4, 2, 4}},
		"idle ones are kept":     {10, 0, []Claim{{0, 8}, {1, 0}}, []int{8, 2}},
		"but not against a want": {10, 0, []Claim{{0, 8}, {7, 0}}, []int{3, 7}},
		"the rest is spread":     {10, 0, []Claim{{}, {}}, []int{5, 5}},
		"too few take turns":     {1, 2, []Claim{{1, 1}, {1, 0}, {1, 0}}, []int{0, 0, 1}},
		"no bound":               {Unlimited, 0, []Claim{{3, 0}}, []int{Unlimited}},
		"nobody":                 {5, 0, nil, []int{}},
	} {
		if got := Divide(c.total, c.claims, c.turn); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestDivideGivesOutEverythingAndLeavesNoEnvy(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		total, claims := dice.IntN(120), make([]Claim, 1+dice.IntN(12))
		for i := range claims {
			claims[i] = Claim{dice.IntN(25), dice.IntN(25)}
		}
		shares := Divide(total, claims, dice.IntN(20))
		sum := 0
		for i, share := range shares {
			sum += share
			if share < claims[i].Want && slices.Max(shares) > share+1 {
				t.Fatalf("%d among %v: %v is unfair to %d", total, claims, shares, i)
			}
		}
		if sum != total {
			t.Fatalf("%d among %v: %v", total, claims, shares)
		}
	}
}

func TestTheRemainderMovesOnlyIfSomeoneWouldStarve(t *testing.T) {
	claims := []Claim{{Want: 5}, {Want: 5}, {Want: 5}}
	if enough, few := rotationOf(4, claims, 101), rotationOf(2, claims, 101); enough != 0 || few != 2 {
		t.Errorf("turns: %d with enough, %d with too few", enough, few)
	}
}

func TestARefusalIsForgottenInDoublingSteps(t *testing.T) {
	r := refusal{held: 10, at: time.Now()}
	for after, want := range map[time.Duration]int{0: 10, 500 * time.Millisecond: 11, 2 * time.Second: 25, 8 * time.Second: Unlimited} {
		if got := r.allows(r.at.Add(after)); got != want {
			t.Errorf("after %v: got %d, want %d", after, got, want)
		}
	}
}

func TestTheHeadroomGivesWayToABackendForEachMember(t *testing.T) {
	for available, want := range map[int]int{3: 0, 4: 0, 5: 1, 6: 1, 8: 2, 100: 94} {
		equal(t, "headroom beside three members", spareBeside(3, available), want)
	}
}
