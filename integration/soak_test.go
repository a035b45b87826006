//go:build linux

package integration

import (
	"flag"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"
)

var soakTime = flag.Duration("soak", 0, "how long the soak runs")

func TestSoakLeavesMemoryGoroutinesAndDescriptorsFlat(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("run by `make soak`")
	}
	const phases = 20
	ca := newAuthority(t)
	w := startWorkload(t, startTLSServer(t, ca), ca, nil)
	w.interval = 15 * time.Millisecond
	var busy, resting []footprint
	injected, start := 0, time.Now()
	for phase := range phases {
		w.settings["pipeline_depth"] = []int{16, 1}[phase%2]
		w.settings["server_tls_sslmode"] = []string{"require", "disable"}[phase/2%2]
		w.p.reload(w.config(nil))
		end := start.Add(*soakTime * time.Duration(phase+1) / phases)
		var samples []footprint
		w.runPhase(cancelsTargeted|dropsAnyone, func(worker int) bool { return worker/2%2 == 0 }, func() {
			for all := faults(); len(samples) == 0 || time.Now().Before(end); injected++ {
				all[w.random.IntN(len(all))].inject(w)
				w.awaitProgress(10)
				samples = append(samples, w.footprint())
			}
		})
		busy, resting = append(busy, medianFootprint(samples)), append(resting, w.footprint())
		t.Logf("%6v  under load %v  at rest %v", time.Since(start).Round(time.Second), busy[phase], resting[phase])
	}
	t.Logf("%d faults, %d operations, %d requests pipelined, %d errors met; %v",
		injected, w.ids.Load(), w.metric(pipelinedRequests), w.errorCount.Load(), &w.ledger)
	assertFlat(t, "under load", busy)
	assertFlat(t, "at rest", resting)
}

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

// assertFlat compares the last fifth with the second: the first warms up, and each has every mix of TLS and pipelining.
func assertFlat(t *testing.T, when string, samples []footprint) {
	fifth := len(samples) / 5
	early, late := medianFootprint(samples[fifth:2*fifth]), medianFootprint(samples[4*fifth:])
	t.Logf("%s: from %v to %v", when, early, late)
	for i, slack := range (footprint{early[0] / 10, 3, 3}) {
		if late[i] > early[i]+slack {
			t.Fatalf("%s, the pooler has grown", when)
		}
	}
}
