package stats

import "time"

// Application is one application's use of one pool.
type Application struct {
	Database, User string
	// Name is the pattern of its section, or else what its clients' names have in common.
	Name       string
	HasSection bool
	// Max, Reserved and DelayTarget are 0 for none.
	Weight, Max, Reserved int
	DelayTarget           time.Duration

	Active, Waiting int
	MaxWait         time.Duration
	Shedding        bool

	// These cover the last 10 to 20 seconds. Share is its part of the pool's backend time, from 0 to 1.
	Share              float64
	MeanWait, MeanHold time.Duration

	ApplicationTotals
}

// ApplicationTotals only grow, for as long as the application is remembered. Their times are in seconds.
type ApplicationTotals struct {
	BackendTime, WaitTime float64
	Served, Shed          uint64
}

// AddGrowth adds what has been counted from one reading to the next. Counts that fall have begun again.
func (t *ApplicationTotals) AddGrowth(from, to ApplicationTotals) {
	if to.Served < from.Served || to.Shed < from.Shed || to.BackendTime < from.BackendTime || to.WaitTime < from.WaitTime {
		from = ApplicationTotals{}
	}
	t.BackendTime += to.BackendTime - from.BackendTime
	t.WaitTime += to.WaitTime - from.WaitTime
	t.Served += to.Served - from.Served
	t.Shed += to.Shed - from.Shed
}
