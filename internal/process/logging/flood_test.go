package logging

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFloodIsWrittenWholeAndInOrderAfterAMomentOrAtClose(t *testing.T) {
	for name, end := range map[string]func(*Output){
		"a moment": func(*Output) { time.Sleep(time.Second) },
		"Close":    func(o *Output) { must(t, o.Close()) },
	} {
		synctest.Test(t, func(t *testing.T) {
			var got, want strings.Builder
			output := NewOutput(&got)
			for n := range 100_000 {
				line := fmt.Sprintln("line", n)
				want.WriteString(line)
				_, err := output.Write([]byte(line))
				must(t, err)
			}
			end(output)
			output.mu.Lock()
			defer output.mu.Unlock()
			if got.String() != want.String() {
				t.Errorf("after %s: wrote %d bytes of %d", name, got.Len(), want.Len())
			}
		})
	}
}
