package advice

import (
	"slices"
	"time"

	"pooler/internal/observe/stats"
)

const (
	// window is the seconds that a peak must last. A shorter burst is the queue's job.
	window = 10

	samplesPerHour = 3600
	hoursKept      = 24
)

// load is the mean of a window of samples.
type load struct {
	rate, waiters          float64
	backends, idle, pinned float64
}

func meanOf(samples []stats.Sample) (l load) {
	for _, s := range samples {
		if s.Fault {
			continue
		}
		l.rate += float64(s.Rate) / window
		l.waiters += float64(s.Waiters) / window
		l.backends += float64(s.Backends) / window
		l.idle += float64(s.Idle) / window
		l.pinned += float64(s.Pinned) / window
	}
	return l
}

// active is the backends that the server was working for.
func (l load) active() float64 { return max(l.backends-l.idle-l.pinned, 0) }

// power is throughput over response time. It is highest at the load beyond which a server only gets slower.
func (l load) power() float64 {
	if l.rate*window < minTransactions || l.active() == 0 {
		return 0
	}
	return l.rate * l.rate / l.active()
}

// peaks are the windows with the most backends and with the best power. They are kept after their samples are gone.
type peaks struct{ busiest, best load }

func (p *peaks) include(other peaks) {
	if other.busiest.backends > p.busiest.backends {
		p.busiest = other.busiest
	}
	if other.best.power() > p.best.power() {
		p.best = other.best
	}
}

// History holds a pool's last minutes in full, and the peaks of its last day. The zero value is empty.
type History struct {
	ring  []stats.Sample // ring is nil while every sample is zero, so an unused pool costs nothing.
	next  int            // next indexes the oldest sample once the ring is full.
	quiet int            // quiet counts zero samples in a row.
	age   int            // age counts all samples ever added.
	hours []peaks        // hours holds each hour's peaks, oldest first.
}

// Add records the next second.
func (h *History) Add(sample stats.Sample) {
	if h.age%samplesPerHour == 0 {
		h.beginHour()
	}
	h.age++
	h.quiet++
	if sample != (stats.Sample{}) {
		h.quiet = 0
	}
	switch {
	case h.quiet >= stats.HistoryLength, h.quiet > 0 && h.ring == nil:
		h.ring, h.next = nil, 0
		return
	case len(h.ring) < stats.HistoryLength:
		if h.ring == nil {
			h.ring = make([]stats.Sample, 0, stats.HistoryLength)
		}
		h.ring = append(h.ring, sample)
	default:
		h.ring[h.next] = sample
		h.next = (h.next + 1) % len(h.ring)
	}
	var last [window]stats.Sample
	for i := range min(window, len(h.ring)) {
		last[i] = *h.fromEnd(i)
	}
	mean := meanOf(last[:])
	h.hours[len(h.hours)-1].include(peaks{mean, mean})
}

// AddQuiet records so many seconds without use. Its cost does not depend on their number.
func (h *History) AddQuiet(seconds int) {
	for ; seconds > 0 && h.ring != nil; seconds-- {
		h.Add(stats.Sample{})
	}
	hoursBegun := func(age int) int { return (age + samplesPerHour - 1) / samplesPerHour }
	for range min(hoursBegun(h.age+seconds)-hoursBegun(h.age), hoursKept) {
		h.beginHour()
	}
	h.age += seconds
	h.quiet += seconds
}

// MarkFault keeps the latest seconds out of the sizing. A fault is found only some time after it has begun.
func (h *History) MarkFault(lasted time.Duration) {
	for i := range min(int(lasted/time.Second)+1, len(h.ring)) {
		h.fromEnd(i).Fault = true
	}
}

// Latest returns the latest sample.
func (h *History) Latest() stats.Sample {
	if len(h.ring) == 0 {
		return stats.Sample{}
	}
	return *h.fromEnd(0)
}

func (h *History) fromEnd(i int) *stats.Sample { return &h.ring[(h.next+len(h.ring)-1-i)%len(h.ring)] }

func (h *History) beginHour() { h.hours = append(h.hours[max(len(h.hours)-hoursKept+1, 0):], peaks{}) }

// Samples returns a copy of the last minutes, oldest first.
func (h *History) Samples() []stats.Sample { return slices.Concat(h.ring[h.next:], h.ring[:h.next]) }

// Past is a copy of what a History knows.
type Past struct {
	samples []stats.Sample
	day     peaks
	seconds int // seconds is how much time day covers.
}

// Past returns what advice is made from.
func (h *History) Past() Past {
	past := Past{samples: h.Samples(), seconds: min(h.age, hoursKept*samplesPerHour)}
	for _, hour := range h.hours {
		past.day.include(hour)
	}
	return past
}

// peak finds the window with the most backends in use, and how many samples came after it.
func (p *Past) peak() (peak load, ago int) {
	for end := window; end <= len(p.samples); end++ {
		if mean := meanOf(p.samples[end-window : end]); mean.backends >= peak.backends {
			peak, ago = mean, len(p.samples)-end
		}
	}
	return peak, ago
}

func (p *Past) transactions() (sum float64) {
	for _, s := range p.samples {
		if !s.Fault {
			sum += float64(s.Rate)
		}
	}
	return sum
}
