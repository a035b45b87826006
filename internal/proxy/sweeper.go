package proxy

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"pooler/internal/process/wait"
)

// sweeper returns memory to the system after a burst. Left alone, a quiet Go process would keep it for minutes.
type sweeper struct {
	litter   int64  // at the previous look
	resident uint64 // after the previous sweep
	growing  uint64 // at the previous look
}

// sweep is a goroutine of its own, since a sweep takes longer than a timeout may be late.
func (p *Proxy) sweep() {
	s := sweeper{resident: residentBytes()}
	for wait.For(p.ctx, time.After(time.Second)) {
		s.look(p)
	}
}

// look sweeps once much has been left behind, and little more is being added.
func (s *sweeper) look(p *Proxy) {
	const (
		muchLitter = 256
		muchGrowth = 8 << 20
	)
	litter, resident := p.litter.Load(), residentBytes()
	settled := litter-s.litter <= litter/8 && resident <= s.growing
	s.litter, s.growing = litter, resident
	if settled && (litter >= muchLitter || resident >= s.resident+max(muchGrowth, s.resident)) {
		p.litter.Add(-litter)
		runtime.GC() // a sync.Pool lets go at the second collection
		debug.FreeOSMemory()
		s.litter, s.resident = 0, residentBytes()
	}
}

func residentBytes() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}
