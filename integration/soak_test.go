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
	const shifts = 20
	ca := newAuthority(t)
	b := openBank(t, startTLSServer(t, ca), ca, nil)
	b.beat = 15 * time.Millisecond
	var busy, resting []footprint
	strikes, start := 0, time.Now()
	for shift := range shifts {
		b.settings["pipeline_depth"] = []int{16, 1}[shift%2]
		b.settings["server_tls_sslmode"] = []string{"require", "disable"}[shift/2%2]
		b.p.reload(b.config(nil))
		end := start.Add(*soakTime * time.Duration(shift+1) / shifts)
		var samples []footprint
		b.shift(cancelsExposed|dropsAnyone, func(teller int) bool { return teller/2%2 == 0 }, func() {
			for all := faults(); len(samples) == 0 || time.Now().Before(end); strikes++ {
				all[b.random.IntN(len(all))].strike(b)
				b.awaitService(10)
				samples = append(samples, b.footprint())
			}
		})
		busy, resting = append(busy, medianFootprint(samples)), append(resting, b.footprint())
		t.Logf("%6v  under load %v  at rest %v", time.Since(start).Round(time.Second), busy[shift], resting[shift])
	}
	t.Logf("%d faults, %d errands, %d requests pipelined, %d errors met; %v",
		strikes, b.ids.Load(), b.metric(pipelinedRequests), b.mishaps.Load(), &b.ledger)
	assertFlat(t, "under load", busy)
	assertFlat(t, "at rest", resting)
}

// footprint is what a process holds: resident kB, goroutines and descriptors.
type footprint [3]int

func (f footprint) String() string {
	return strconv.Itoa(f[0]) + " kB, " + strconv.Itoa(f[1]) + " goroutines, " + strconv.Itoa(f[2]) + " descriptors"
}

func (b *bank) footprint() footprint {
	process := "/proc/" + strconv.Itoa(b.p.cmd.Process.Pid)
	status, err := os.ReadFile(process + "/status")
	must(b.t, err)
	descriptors, err := os.ReadDir(process + "/fd")
	must(b.t, err)
	return footprint{b.numberAfter("VmRSS:", string(status)), b.metric("go_goroutines"), len(descriptors)}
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
