//go:build linux

package integration

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// featureCounts says how often each feature was used, by all of the soak's processes.
type featureCounts map[string]int

// countFeatures adds the present process's counters, so it is called once for each.
func (s *soak) countFeatures() {
	s.used["pipelined requests"] += s.metric(pipelinedRequests)
	s.used["questions after a stateful function"] += s.sum("STATEFUL", "name", "set_branch", "asks")
	s.used["reads on the standby"] += int(figure(s.t, s.p.hostRow(s.standby.server), "standby_reads"))
	s.used["reads that a late standby left to the primary"] += s.sum("READS", "reason", "lag", "reads")
	for _, name := range []string{"day", "night", "batch"} {
		s.used["seconds in the queue for "+name] += s.sum("APPLICATIONS", "application", name, "wait_seconds")
	}
	// SHOW QUERIES leaves out what the pooler has answered itself.
	calls := func(statement string) int { return s.sum("QUERIES", "statement", statement, "calls") }
	s.used["commits after a late BEGIN"] += calls("COMMIT") - calls("BEGIN") - calls("BEGIN READ ONLY")
	s.used["TLS clients at a takeover"] += len(slices.DeleteFunc(s.p.show("CLIENTS", "database", "app"), isPlain))
	if os.Getenv("IO_URING") != "off" {
		s.used["batched sends (IO_URING=off runs without)"] += s.batchedSends()
	}
}

func isPlain(client row) bool { return client["tls"] == "" }

// sum adds up a figure over the rows of SHOW what that have value in column.
func (s *soak) sum(what, column, value, name string) int {
	var sum float64
	for _, r := range s.p.show(what, column, value) {
		sum += figure(s.t, r, name)
	}
	return int(sum)
}

// batchedSends is the kernel's count of what the process has submitted to its rings.
func (s *soak) batchedSends() (sends int) {
	const label = "SqTail:"
	files, err := filepath.Glob("/proc/" + s.p.pid() + "/fdinfo/*")
	must(s.t, err)
	for _, file := range files {
		text, _ := os.ReadFile(file) // A socket may have been closed since, but no ring.
		if strings.Contains(string(text), label) {
			sends += s.numberAfter(label, string(text))
		}
	}
	return sends
}

func (used featureCounts) assertAllUsed(t *testing.T) {
	for _, feature := range slices.Sorted(maps.Keys(used)) {
		t.Logf("%9d %s", used[feature], feature)
		if used[feature] <= 0 {
			t.Errorf("the soak has had no %s", feature)
		}
	}
}
