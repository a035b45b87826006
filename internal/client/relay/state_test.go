package relay

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

// The diagram in the manual is the specification.
func TestAClientChangesStateOnlyAsTheDiagramShows(t *testing.T) {
	page, err := os.ReadFile("../../../docs/internals/architecture.md")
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

// Go's allocator has a class of 768 bytes, of which 8 are its own. The next would put an idle client over 5 kB.
func TestAClientFitsItsSizeClass(t *testing.T) {
	if size := reflect.TypeFor[client]().Size(); size > 760 {
		t.Errorf("a client has %d bytes", size)
	}
}
