package advice

import (
	"reflect"
	"testing"

	"pooler/internal/observe/stats"
)

func TestQuietSecondsAddedAtOnceGiveTheSameHistory(t *testing.T) {
	for _, seconds := range []int{0, 1, stats.HistoryLength, samplesPerHour - 1, samplesPerHour, 5 * samplesPerHour, 30 * samplesPerHour} {
		var atOnce, oneByOne History
		for range 3 {
			atOnce.AddQuiet(seconds)
			for range seconds {
				oneByOne.Add(stats.Sample{})
			}
			atOnce.Add(stats.Sample{Rate: 100, Backends: 2})
			oneByOne.Add(stats.Sample{Rate: 100, Backends: 2})
			if !reflect.DeepEqual(atOnce, oneByOne) {
				t.Fatalf("the histories differ after pauses of %d s", seconds)
			}
		}
	}
}
