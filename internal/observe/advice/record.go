package advice

import (
	"slices"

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

// landmarks are the windows worth remembering after their samples are gone.
type landmarks struct{ busiest, best load }

func (m *landmarks) include(other landmarks) {
	if other.busiest.backends > m.busiest.backends {
		m.busiest = other.busiest
	}
	if other.best.power() > m.best.power() {
		m.best = other.best
	}
}

// History is a pool's past: its last minutes in full, and the landmarks of its last day. The zero value is empty.
type History struct {
	ring  []stats.Sample // nil while all would be zero, so an unused pool costs nothing
	next  int            // the oldest, once the ring is full
	quiet int            // zero samples in a row
	age   int            // samples ever added
	hours []landmarks    // oldest first
}

// Add takes the next second.
func (r *History) Add(sample stats.Sample) {
	if r.age%samplesPerHour == 0 {
		r.hours = append(r.hours[max(len(r.hours)-hoursKept+1, 0):], landmarks{})
	}
	r.age++
	r.quiet++
	if sample != (stats.Sample{}) {
		r.quiet = 0
	}
	switch {
	case r.quiet >= stats.HistoryLength, r.quiet > 0 && r.ring == nil:
		r.ring, r.next = nil, 0
		return
	case len(r.ring) < stats.HistoryLength:
		if r.ring == nil {
			r.ring = make([]stats.Sample, 0, stats.HistoryLength)
		}
		r.ring = append(r.ring, sample)
	default:
		r.ring[r.next] = sample
		r.next = (r.next + 1) % len(r.ring)
	}
	var last [window]stats.Sample
	for i := range min(window, len(r.ring)) {
		last[i] = r.ring[(r.next+len(r.ring)-1-i)%len(r.ring)]
	}
	mean := meanOf(last[:])
	r.hours[len(r.hours)-1].include(landmarks{mean, mean})
}

// Samples returns a copy of the last minutes, oldest first.
func (r *History) Samples() []stats.Sample { return slices.Concat(r.ring[r.next:], r.ring[:r.next]) }

// Past is a copy of what a History knows.
type Past struct {
	samples []stats.Sample
	day     landmarks
	seconds int // that day covers
}

// Past returns what advice is made from.
func (r *History) Past() Past {
	past := Past{samples: r.Samples(), seconds: min(r.age, hoursKept*samplesPerHour)}
	for _, hour := range r.hours {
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
		sum += float64(s.Rate)
	}
	return sum
}
