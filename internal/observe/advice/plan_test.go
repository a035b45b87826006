package advice

import (
	"slices"
	"testing"
)

func TestAPlanAddsUpNowAndAtTheAutoscalersCeiling(t *testing.T) {
	rest := []App{{"worker", 2, 0, 5}, {"migration", 1, 0, 5}, {"cron", 2, 0, 1}, {"psql", 1, 0, 1}}
	for _, c := range []struct {
		budget int
		apps   []App
		total  int
		fits   bool
		safe   []SafePool
	}{
		{97, append([]App{{"web", 8, 0, 10}}, rest...), 98, false, []SafePool{{"web", 79, 8, 9, false}}},
		{97, append([]App{{"web", 4, 0, 10}}, rest...), 58, true, []SafePool{{"web", 79, 4, 19, false}}},
		{98, append([]App{{"web", 8, 0, 10}}, rest...), 98, true, []SafePool{{"web", 80, 8, 10, false}}},
		{78, []App{{"web", 4, 10, 10}}, 40, false, []SafePool{{"web", 78, 10, 7, false}}},
		{78, []App{{"web", 4, 40, 10}}, 40, false, []SafePool{{"web", 78, 40, 1, true}}},
		{10, append([]App{{"web", 1, 2, 10}}, rest...), 28, false, []SafePool{{"web", 0, 2, 0, true}}},
		{60, []App{{"web", 1, 10, 10}, {"jobs", 1, 5, 4}}, 14, false, []SafePool{{"web", 50, 10, 5, false}, {"jobs", 10, 5, 2, false}}},
	} {
		if got := NewPlan(c.budget, c.apps); got.Total != c.total || got.Fits != c.fits || !slices.Equal(got.SafePools, c.safe) {
			t.Errorf("got %+v, want %+v", got, c)
		}
	}
}
