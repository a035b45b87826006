package main

import (
	"math"
	"os"
	"runtime"
	"strconv"

	"go.uber.org/automaxprocs/maxprocs"
)

// setWorkerThreads applies worker_threads.
func setWorkerThreads(setting int) {
	runtime.GOMAXPROCS(workerThreads(setting, cpuLimit(), runtime.NumCPU()))
}

// workerThreads takes a limit of 0 for none. A thread with nothing to do spins and is woken again, which costs more than it
// gains on a shared core. A limit, though, is a share that has been set aside for the pooler.
func workerThreads(setting int, limit float64, cores int) int {
	switch {
	case setting > 0:
		return setting
	case limit > 0:
		return min(int(math.Ceil(limit)), cores)
	}
	return max(cores/2, 1)
}

// cpuLimit returns GOMAXPROCS, which manifests often set to the container's limit, or else the cgroup's limit, or 0. Go's own
// default would not do: it is never below 2, and does not tell a limit of all the cores from none.
func cpuLimit() (limit float64) {
	if n, err := strconv.Atoi(os.Getenv("GOMAXPROCS")); err == nil {
		return float64(n)
	}
	// A cgroup that cannot be read counts as having no limit.
	_, _ = maxprocs.Set(maxprocs.RoundQuotaFunc(func(quota float64) int {
		limit = quota
		return 1
	}))
	return limit
}
