package main

import "testing"

func TestWorkerThreadsAreTheLimitOrElseHalfOfTheCores(t *testing.T) {
	for name, c := range map[string]struct {
		setting     int
		limit       float64
		cores, want int
	}{
		"no limit":                   {0, 0, 16, 8},
		"one core":                   {0, 0, 1, 1},
		"a limit":                    {0, 4, 64, 4},
		"a limit of one":             {0, 1, 64, 1},
		"a limit of all the cores":   {0, 4, 4, 4},
		"a limit above the cores":    {0, 8, 4, 4},
		"a fraction of a core":       {0, 0.25, 64, 1},
		"a limit that is not whole":  {0, 2.5, 64, 3},
		"the setting before a limit": {6, 2, 4, 6},
	} {
		if got := workerThreads(c.setting, c.limit, c.cores); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
