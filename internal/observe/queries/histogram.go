package queries

import (
	"math"
	"math/bits"
	"time"
)

const (
	// Each doubling of the time has 8 buckets, so a percentile is off by at most 6%.
	stepBits = 3
	steps    = 1 << stepBits
	// The last bucket has all from about an hour on.
	buckets = 30 * steps
)

// histogram counts durations, in microseconds.
type histogram [buckets]uint32

func (h *histogram) add(d time.Duration) {
	microseconds := uint64(d.Microseconds())
	shift := max(bits.Len64(microseconds)-stepBits-1, 0)
	count := &h[min(shift*steps+int(microseconds>>shift), buckets-1)]
	if *count == math.MaxUint32 {
		for i := range h {
			h[i] /= 2
		}
	}
	*count++
}

// percentile returns the middle of the bucket that has it, or 0 if there is nothing.
func (h *histogram) percentile(percent uint64) time.Duration {
	var total, seen uint64
	for _, count := range h {
		total += uint64(count)
	}
	for i, count := range h {
		seen += uint64(count)
		if seen > 0 && seen*100 >= total*percent {
			shift := max(i/steps-1, 0)
			return (time.Duration(i-shift*steps)*time.Microsecond + time.Microsecond/2) << shift
		}
	}
	return 0
}
