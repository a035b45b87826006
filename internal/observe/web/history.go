package web

import (
	"math"

	"pooler/internal/observe/stats"
)

// history has a column for each plot, with one value a second.
type history struct {
	Pool    string    `json:"pool"` // Pool is empty for the sum of all pools.
	Times   []int64   `json:"times"`
	Rate    []float32 `json:"rate"`
	Wait    []float32 `json:"wait"`
	Busy    []float32 `json:"busy"`
	Waiting []float32 `json:"waiting"`
}

// sumHistories adds pools up, second by second. A pool's wait counts by its rate.
func sumHistories(pools []stats.PoolHistory) history {
	n := 0
	for _, p := range pools {
		n = max(n, len(p.Samples))
	}
	column := func() []float32 { return make([]float32, n) }
	sum := history{Times: make([]int64, n), Rate: column(), Wait: column(), Busy: column(), Waiting: column()}
	weights := column()
	for _, p := range pools {
		for i, s := range p.Samples {
			at := n - len(p.Samples) + i
			sum.Rate[at] += s.Rate
			sum.Busy[at] += s.Backends
			sum.Waiting[at] += s.Waiters
			weight := s.Rate
			if s.Wait > 0 {
				weight = max(weight, 1) // someone got a backend, although no transaction may have ended
			}
			sum.Wait[at] += s.Wait * weight
			weights[at] += weight
		}
	}
	for i := range n {
		sum.Times[i] = pools[0].End.Unix() - int64(n-1-i)
		sum.Wait[i] /= max(weights[i], math.SmallestNonzeroFloat32)
	}
	return sum
}
