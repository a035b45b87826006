package takeover

import (
	"math/rand/v2"
	"testing"
)

// side is one process's pool. It opens connections up to its cap, and is slow to close them.
type side struct {
	Usage
	limit int
}

func (s *side) step(random *rand.Rand) {
	if s.Open > s.limit {
		s.Open = max(s.Kept, s.Open-random.IntN(2))
	} else if room := min(s.limit, s.Demand) - s.Open; room > 0 {
		s.Open += random.IntN(room + 1)
	}
}

func (s *side) changeDemand(random *rand.Rand) {
	s.Kept = random.IntN(s.Open+1) * random.IntN(2)
	s.Demand = s.Kept + random.IntN(2*s.Size)*random.IntN(2)
}

func TestShareNeverPassesTheSizeAndStarvesNeitherSide(t *testing.T) {
	const phases, rounds = 6, 300
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		size := 1 + random.IntN(9)
		open := random.IntN(size + 1)
		old, young := &side{Usage{Size: size, Open: open}, open}, &side{Usage: Usage{Size: size}}
		sides := []*side{old, young}
		// Both processes go on working between any two steps of the conversation.
		work := func() {
			for _, s := range sides {
				s.step(random)
				if old.Open+young.Open > size {
					t.Fatalf("seed %d: %+v and %+v pass the size", seed, *old, *young)
				}
			}
		}
		var share Share
		var report Usage
		for range phases {
			old.changeDemand(random)
			young.changeDemand(random)
			served := map[*side]bool{}
			for round := range rounds {
				seen := old.Usage
				work()
				var granted int
				old.limit, granted = share.Next(seen, old.limit, report, round/25%2 == 0)
				work()
				young.limit = granted
				report = young.Usage
				work()
				for _, s := range sides {
					served[s] = served[s] || round >= rounds/2 && min(s.Open, s.limit) > s.Kept
				}
			}
			for _, s := range sides {
				if s.Demand > s.Kept && old.Kept+young.Kept < size && !served[s] {
					t.Fatalf("seed %d: of %+v and %+v, %+v starves", seed, *old, *young, *s)
				}
			}
		}
	}
}

func TestAPoolWithNoSizeIsNotCapped(t *testing.T) {
	if ours, theirs := new(Share).Next(Usage{Open: 5, Demand: 9}, 5, Usage{}, true); ours != Unlimited || theirs != Unlimited {
		t.Errorf("caps of %d and %d", ours, theirs)
	}
}
