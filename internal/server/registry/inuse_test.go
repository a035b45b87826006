package registry

import (
	"context"
	"strconv"
	"testing"
	"time"

	"pooler/internal/auth"
	"pooler/internal/observe/advice"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/process/wait"
)

// patientWaiter stays in the queue of a paused pool until it leaves.
type patientWaiter struct{}

func (patientWaiter) Grant(*pool.Slot) {}
func (patientWaiter) Refuse(error)     {}

func TestOnlyPoolsInUseAreSampledAndTheOthersCatchUp(t *testing.T) {
	r := newRegistry(t, "[databases.\"*\"]\nhost = \"127.0.0.1\"\n")
	var p *Pool
	for i := range 1000 {
		route, err := r.Join(strconv.Itoa(i), "app", auth.Credential{})
		must(t, err)
		p = route.Home()
	}
	if n := r.SamplePools(time.Second); n != 0 {
		t.Fatalf("%d unused pools were sampled", n)
	}

	p.Backends.Pause()
	ticket := &pool.Ticket{Waiter: patientWaiter{}}
	p.Backends.Wait(ticket, pool.Now())
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	defer stop()
	must(t, wait.Until(ctx, func() bool { return r.SamplePools(time.Second) == 1 }))
	p.Backends.Leave(ticket)
	const quiet = 10
	sampled := 0
	for range quiet {
		sampled += r.SamplePools(time.Second)
	}
	if sampled > 2 {
		t.Errorf("the pool was sampled %d times after its use", sampled)
	}
	p.History(func(h *advice.History) {
		samples := h.Samples()
		if len(samples) != 1+quiet || samples[0] != (stats.Sample{Waiters: 1}) {
			t.Errorf("got %v", samples)
		}
	})
}
