package proxy

import (
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"pooler/internal/pool"
)

// A request grows its goroutine's stack, and Go does not shrink one that small. So a client that has gone quiet gets
// a new goroutine, which halves what it costs.

// lull asks a quiet client's goroutine to make way. The caller holds c.mu.
func (c *client) lull(now pool.Instant) {
	// One that keeps waking up must be quiet for longer each time: 1, 4, 16, then 64 s.
	quiet := c.clock.activeAt <= now-time.Second<<(2*c.lulls)
	if quiet && !c.lulled && c.reason == "" && c.move == nil && !c.finishing && !c.session.WillAnswer() {
		c.lulled, c.yielding, c.lulls = true, true, min(c.lulls+1, 3)
		c.proxy.litter.Add(1)
		c.conn.Interrupt()
	}
}

// yields reports whether err, which has ended a read, is only lull's doing.
func (c *client) yields(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	yields := c.yielding && c.reason == "" && c.move == nil && errors.Is(err, os.ErrDeadlineExceeded)
	if c.yielding = false; yields {
		c.conn.Resume()
	}
	return yields
}

func (c *client) doze() {
	c.conn.AwaitBytes()
	c.serve()
}

// sweeper returns memory to the system after a burst. Left alone, a quiet Go process would keep it for minutes.
type sweeper struct {
	litter   int64  // at the previous look
	resident uint64 // after the previous sweep
	growing  uint64 // at the previous look
}

// sweep is a goroutine of its own, since a sweep takes longer than a timeout may be late.
func (p *Proxy) sweep() {
	s := sweeper{resident: residentBytes()}
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-time.After(time.Second):
			s.look(p)
		}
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
