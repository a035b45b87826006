package stats

import (
	"math"
	"reflect"
	"testing"
	"time"
)

func TestEveryCounterIsLoadedAndAddedUnderItsOwnName(t *testing.T) {
	var counters Counters
	fields := reflect.ValueOf(&counters).Elem()
	loaded := reflect.TypeFor[Totals]().NumField() // Counters begins with these
	for i := range loaded {
		fields.Field(i).Addr().Interface().(interface{ Store(int64) }).Store(int64(i + 1))
	}
	totals := counters.Load()
	totals.Add(counters.Load())
	for i := range loaded {
		name := fields.Type().Field(i).Name
		if got, want := reflect.ValueOf(totals).FieldByName(name).Uint(), uint64(2*(i+1)); got != want {
			t.Errorf("%s = %d, want %d", name, got, want)
		}
	}
}

func TestAveragesAreRatesAndMeans(t *testing.T) {
	start := time.Unix(0, 0)
	window := NewWindow(start)
	totals := Totals{
		Assignments: 20, Transactions: 50, Queries: 109, Received: 1000,
		WaitTime: 400, TransactionTime: 5000, QueryTime: 327,
	}
	want := Averages{
		Assignments: 2, Transactions: 5, Queries: 10, Received: 100,
		WaitTime: 20, TransactionTime: 100, QueryTime: 3,
	}
	if got := window.Traffic("app", start.Add(10*time.Second), totals).Averages; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := window.Traffic("app", start, totals).Averages; got != (Averages{}) {
		t.Errorf("with no time passed: got %+v", got)
	}
}

func TestABurstLeavesTheAveragesAtTheSecondTick(t *testing.T) {
	now := time.Unix(0, 0)
	window := NewWindow(now)
	burst := Totals{Queries: 600, QueryTime: 1200}
	for tick, want := range []Averages{{Queries: 10, QueryTime: 2}, {}} {
		now = now.Add(time.Minute)
		window.Tick(now, burst)
		if got := window.Traffic("app", now, burst).Averages; got != want {
			t.Errorf("after tick %d: got %+v, want %+v", tick+1, got, want)
		}
	}
}

func TestAveragesSurviveACounterOverflow(t *testing.T) {
	for _, nearLimit := range []int64{math.MaxInt64 - 5, -5} {
		var counters Counters
		counters.WaitTime.Store(nearLimit)
		now := time.Unix(0, 0)
		window := NewWindow(now)
		window.Tick(now, counters.Load())
		window.Tick(now, counters.Load())
		counters.WaitTime.Add(100)
		counters.Assignments.Add(4)
		if got := window.Traffic("app", now.Add(time.Second), counters.Load()).Averages.WaitTime; got != 25 {
			t.Errorf("from %d: mean wait = %d, want 25", nearLimit, got)
		}
	}
}

func TestASumWeightsMeansAndKeepsSlowRates(t *testing.T) {
	start := time.Unix(0, 0)
	window, now := NewWindow(start), start.Add(10*time.Second)
	sum := Sum([]Traffic{
		window.Traffic("a", now, Totals{Queries: 9, QueryTime: 90}),
		window.Traffic("b", now, Totals{Queries: 1, QueryTime: 910}),
	})
	if sum.Totals != (Totals{Queries: 10, QueryTime: 1000}) || sum.Averages != (Averages{Queries: 1, QueryTime: 100}) {
		t.Errorf("got %+v", sum)
	}
}
