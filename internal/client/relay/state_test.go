package relay

import (
	"os"
	"strings"
	"testing"
)

// The diagram in the manual is the specification.
func TestAClientChangesStateOnlyAsTheDiagramShows(t *testing.T) {
	page, err := os.ReadFile("../../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	for from := stateIdle; from <= stateClosed; from++ {
		for to := stateIdle; to <= stateClosed; to++ {
			if drawn := strings.Contains(string(page), "  "+from.String()+" --> "+to.String()); drawn != from.mayBecome(to) {
				t.Errorf("%v to %v: in the diagram is %v, and allowed is %v", from, to, drawn, from.mayBecome(to))
			}
		}
	}
}
