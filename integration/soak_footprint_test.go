//go:build linux

package integration

import (
	"os"
	"slices"
	"strconv"
	"testing"
	"time"
)

// footprint is what a process holds: resident kB, goroutines and descriptors.
type footprint [3]int

func (f footprint) String() string {
	return strconv.Itoa(f[0]) + " kB, " + strconv.Itoa(f[1]) + " goroutines, " + strconv.Itoa(f[2]) + " descriptors"
}

func (w *workload) footprint() footprint {
	process := "/proc/" + strconv.Itoa(w.p.cmd.Process.Pid)
	status, err := os.ReadFile(process + "/status")
	must(w.t, err)
	descriptors, err := os.ReadDir(process + "/fd")
	must(w.t, err)
	return footprint{w.numberAfter("VmRSS:", string(status)), w.metric("go_goroutines"), len(descriptors)}
}

// restingFootprint waits until no more goroutines end. Those of clients that have left wait 200 ms for another login.
func (w *workload) restingFootprint() footprint {
	for earlier := w.footprint(); ; {
		time.Sleep(300 * time.Millisecond)
		later := w.footprint()
		if later[1] >= earlier[1] {
			return later
		}
		earlier = later
	}
}

func medianFootprint(samples []footprint) (median footprint) {
	for i := range median {
		var values []int
		for _, sample := range samples {
			values = append(values, sample[i])
		}
		slices.Sort(values)
		median[i] = values[len(values)/2]
	}
	return median
}

// assertFlat compares the last fifth with the most that the second or third has held. The first warms up, and a sweep of
// memory makes any one sample too low.
func assertFlat(t *testing.T, when string, samples []footprint) {
	fifth := len(samples) / 5
	var early footprint
	for _, sample := range samples[fifth : 3*fifth] {
		early = footprint{max(early[0], sample[0]), max(early[1], sample[1]), max(early[2], sample[2])}
	}
	late := medianFootprint(samples[4*fifth:])
	t.Logf("%s: from at most %v to %v", when, early, late)
	for i, slack := range (footprint{early[0] / 10, 3, 3}) {
		if late[i] > early[i]+slack {
			t.Fatalf("%s, the pooler has grown", when)
		}
	}
}

// assertInheritsNothing leaves memory out, because the first process has not had the time to warm up.
func assertInheritsNothing(t *testing.T, first, last footprint) {
	t.Logf("at rest: %v in the first process, and %v in the last", first, last)
	if last[1] > first[1]+3 || last[2] > first[2]+3 {
		t.Fatal("takeovers have left goroutines or descriptors behind")
	}
}
