package netio

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func TestASocketIsServedBetweenPacedSteps(t *testing.T) {
	const steps = 1000
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	pacer, err := NewPacer(1)
	must(t, err)
	defer pacer.Close()
	ours, peer := socketPair(t, "unix")
	var taken, takenWhenServed atomic.Int64
	done := serve(New(ours), func([]byte) Next { takenWhenServed.Store(taken.Load()); return Stop })
	var all sync.WaitGroup
	for range steps {
		all.Go(func() {
			pacer.Wait()
			if taken.Add(1) == 10 {
				write(t, peer, "query")
			}
		})
	}
	all.Wait()
	must(t, await(t, done))
	if n := takenWhenServed.Load(); n > steps/10 {
		t.Errorf("the socket waited for %d steps", n)
	}
}
