// Package memory returns memory to the system after a burst. Left alone, a quiet Go process would keep it for minutes.
package memory

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"pooler/internal/process/wait"
)

// Sweeper collects garbage once there is much of it, and little more is being added.
type Sweeper struct {
	// exitedGoroutines counts the stacks that have been left since the last sweep.
	exitedGoroutines atomic.Int64
}

// GoroutineExited notes that a connection's goroutine has ended.
func (s *Sweeper) GoroutineExited() { s.exitedGoroutines.Add(1) }

// Run returns when ctx ends. It needs a goroutine of its own, since a sweep takes longer than a timeout may be late.
func (s *Sweeper) Run(ctx context.Context) {
	const muchGrowth = 8 << 20
	var lastExited int64
	var lastResident uint64
	afterSweep := residentBytes()
	for wait.For(ctx, time.After(time.Second)) {
		exited, resident := s.exitedGoroutines.Load(), residentBytes()
		burstIsOver := exited-lastExited <= exited/8 && resident <= lastResident
		lastExited, lastResident = exited, resident
		if burstIsOver && (manyHaveExited(exited, runtime.NumGoroutine()) || resident >= afterSweep+max(muchGrowth, afterSweep)) {
			s.exitedGoroutines.Add(-exited)
			runtime.GC() // A sync.Pool lets go only at the second collection.
			debug.FreeOSMemory()
			lastExited, afterSweep = 0, residentBytes()
		}
	}
}

// manyHaveExited reports whether the stacks are worth a sweep. Its cost grows with the connections that remain, so a steady
// turnover among thousands must not cause one every few seconds.
func manyHaveExited(exited int64, running int) bool { return exited >= int64(max(256, running/2)) }

func residentBytes() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}
