package diagnostics

import (
	"strings"
	"testing"
)

func FuzzAnyChainOfWaitsEndsAtARootOrInADeadlock(f *testing.F) {
	f.Add("self,1 lock,1,tuple,2 lock,2,relation,3 lock,3,advisory,2 lock,4,tuple,0 session,2,app,,,active,Lock")
	f.Fuzz(func(t *testing.T, table string) {
		var rows [][]*string
		for line := range strings.FieldsSeq(table) {
			var row []*string
			for value := range strings.SplitSeq(line, ",") {
				row = append(row, &value)
			}
			rows = append(rows, append(row, nil))
		}
		waits, _ := parseWaits(rows)
		for pid := range waits.blockers {
			root, _ := waits.RootBlocker(pid)
			// A root that waits itself must be on a cycle.
			at, rootWaits := waits.blockers[root]
			for range waits.blockers {
				if next, goesOn := waits.blockers[at]; goesOn && at != root {
					at = next
				}
			}
			if rootWaits && at != root || !strings.HasPrefix(waits.Session(pid).WaitEvent, "Lock:") {
				t.Fatalf("%d has the root %d, and waits for %q", pid, root, waits.Session(pid).WaitEvent)
			}
		}
	})
}
