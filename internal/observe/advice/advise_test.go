package advice

import (
	"strings"
	"testing"
	"time"

	"pooler/internal/observe/stats"
)

// phase is a steady load.
type phase struct {
	seconds int
	stats.Sample
}

func minute(rate float32, hold time.Duration) phase {
	return phase{60, stats.Sample{Rate: rate, Backends: rate * float32(hold.Seconds())}}
}

func (p phase) lasting(seconds int) phase  { p.seconds = seconds; return p }
func (p phase) queued() phase              { p.Waiters = 30; return p }
func (p phase) idle(share float32) phase   { p.Idle = share * p.Backends; return p }
func (p phase) pinned(share float32) phase { p.Pinned = share * p.Backends; return p }

func historyOf(phases ...phase) *History {
	var r History
	for _, p := range phases {
		for range p.seconds {
			r.Add(p.Sample)
		}
	}
	return &r
}

func past(phases ...phase) Past { return historyOf(phases...).Past() }

const ms = time.Millisecond

func TestFiveHundredASecondAtTwentyMillisecondsNeedTenSoFifteen(t *testing.T) {
	got := Advise([]Pool{{Size: 20, Past: past(minute(100, 20*ms), minute(500, 20*ms), minute(50, 20*ms))}})[0]
	if got.PeakRate != 500 || got.HoldTime.Round(time.Microsecond) != 20*ms || got.Needed != 10 || got.Advised != 15 || got.Diagnosis != stats.WellSized {
		t.Errorf("got %+v", got)
	}
}

func TestEachFaultIsToldApartWithItsEvidenceAndSetting(t *testing.T) {
	usual, light, slow := minute(500, 20*ms), minute(500, 4*ms), minute(500, 40*ms)
	const hour = samplesPerHour
	for name, c := range map[string]struct {
		Pool
		diagnosis        stats.Diagnosis
		advised          int
		setting, mention string
	}{
		"unused":     {Pool{Size: 20}, stats.TooLittleData, 0, "", "have had 0."},
		"just begun": {Pool{Size: 20, Past: past(usual.lasting(9))}, stats.TooLittleData, 0, "", "under 10 seconds"},
		"a trickle":  {Pool{Size: 20, Past: past(minute(0.5, ms))}, stats.TooLittleData, 0, "", "have had 30."},
		"paused":     {Pool{Size: 20, Past: past(minute(0, 0).queued())}, stats.TooLittleData, 0, "", "paused"},

		"full":             {Pool{Size: 10, Past: past(usual.queued())}, stats.TooSmall, 15, "pool_size", "30.0 clients were waiting"},
		"no headroom":      {Pool{Size: 12, Past: past(usual)}, stats.TooSmall, 15, "pool_size", "Raise pool_size to 15"},
		"growing in step":  {Pool{Size: 10, Past: past(minute(100, 20*ms), usual.queued())}, stats.TooSmall, 15, "pool_size", "10.0 in use"},
		"within a budget":  {Pool{Size: 10, Limits: []Limit{{budgetSetting, 12}}, Past: past(usual.queued())}, stats.TooSmall, 12, "pool_size", "room for 12"},
		"held by a budget": {Pool{Size: 20, Limits: []Limit{{budgetSetting, 10}}, Past: past(usual.queued())}, stats.TooSmall, 10, budgetSetting, "SHOW BUDGET"},
		"held by a limit":  {Pool{Size: 20, Limits: []Limit{{"max_db_connections", 10}}, Past: past(usual.queued())}, stats.TooSmall, 10, "max_db_connections", "would not help"},
		"within the cores": {Pool{Size: 10, Cores: 6, Past: past(usual.queued())}, stats.TooSmall, 13, "pool_size", "server_cores leaves room for 13"},

		"long statements": {Pool{Size: 5, Past: past(phase{60, stats.Sample{Backends: 5}})}, stats.WellSized, 5, "", "nobody waited"},
		"roomy":           {Pool{Size: 100, Past: past(usual)}, stats.TooBig, 15, "pool_size", "the last 1m0s"},
		"unlimited":       {Pool{Past: past(usual)}, stats.TooBig, 15, "pool_size", "Lower pool_size to 15"},
		"at night":        {Pool{Size: 20, Past: past(usual, light.lasting(10*hour))}, stats.WellSized, 15, "", "earlier peak had 10.0"},
		"a day later":     {Pool{Size: 20, Past: past(usual, light.lasting(25*hour))}, stats.TooBig, 3, "pool_size", "24h"},

		"idling":      {Pool{Size: 10, Past: past(usual.idle(0.8).queued())}, stats.IdleInTransaction, 15, "idle_transaction_timeout", "80% of that was idle in a transaction; without it, 3"},
		"stuck":       {Pool{Size: 4, Past: past(phase{60, stats.Sample{Backends: 4, Idle: 4}})}, stats.IdleInTransaction, 6, "idle_transaction_timeout", "no transaction ended"},
		"round trips": {Pool{Size: 20, Past: past(minute(5000, 2*ms).idle(0.6))}, stats.WellSized, 15, "", "10.0 in use"},
		"pins":        {Pool{Size: 10, Past: past(usual.pinned(0.6).queued())}, stats.MostlyPinned, 15, "max_pinned_connections", "SHOW PINS"},
		"sessions":    {Pool{Size: 10, Cores: 2, SessionMode: true, Past: past(usual.pinned(0.9).queued())}, stats.MostlyPinned, 15, "pool_mode", "90%"},

		"past the cores":           {Pool{Size: 20, Cores: 4, Past: past(slow.queued())}, stats.ServerOverloaded, 9, "pool_size", "server_cores of 4 suits 9"},
		"far past them":            {Pool{Size: 100, Cores: 4, Past: past(slow)}, stats.ServerOverloaded, 9, "pool_size", "lower pool_size to 9"},
		"at the cores":             {Pool{Size: 9, Cores: 4, Past: past(minute(450, 20*ms).queued())}, stats.ServerOverloaded, 9, "", "do not raise"},
		"slowed":                   {Pool{Size: 20, Past: past(light, slow.queued().lasting(hour))}, stats.ServerOverloaded, 20, coresSetting, "with only 2.0 at work"},
		"slow with cores to spare": {Pool{Size: 20, Cores: 64, Past: past(light, slow.queued())}, stats.TooSmall, 30, "pool_size", "Raise"},
	} {
		got := Advise([]Pool{c.Pool})[0]
		if got.Diagnosis != c.diagnosis || got.Advised != c.advised || got.Setting != c.setting || !strings.Contains(got.Evidence+got.Action, c.mention) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestPoolsOfOneServerShareItsCores(t *testing.T) {
	full := past(minute(300, 20*ms).queued())
	rows := Advise([]Pool{
		{Server: "a", Size: 6, Cores: 4, Past: full}, {Server: "a", Size: 6, Cores: 4, Past: full}, {Server: "b", Size: 6, Cores: 4, Past: full},
	})
	if shared, alone := rows[0], rows[2]; shared.Diagnosis != stats.ServerOverloaded || shared.Advised != 4 || alone.Diagnosis != stats.TooSmall {
		t.Errorf("got %+v", rows)
	}
}

func TestAPoolCanCountOnWhatOthersLeaveOrAnEvenShare(t *testing.T) {
	for demand, want := range map[int]int{5: 35, 100: 20} {
		budgets := []stats.Budget{{Allowed: 41, Helpers: 1, Pools: []stats.BudgetPool{{Database: "app", Demand: 9}, {Database: "other", Demand: demand}}}}
		if got := BudgetLimits(budgets)[PoolKey{Database: "app"}]; got.Max != want {
			t.Errorf("beside a demand of %d: got %d, want %d", demand, got.Max, want)
		}
		if _, found := BudgetLimits(budgets)[PoolKey{Database: "elsewhere"}]; found {
			t.Error("another server's budget applies")
		}
	}
}

func TestARecordKeepsTheLastMinutesInOrderAndNothingOfAnUnusedPool(t *testing.T) {
	r := historyOf(minute(0, 0))
	for i := range 1000 {
		r.Add(stats.Sample{Rate: float32(i + 1)})
	}
	if got := r.Samples(); len(got) != stats.HistoryLength || got[0].Rate != 701 || got[len(got)-1].Rate != 1000 {
		t.Errorf("%d samples, from %v", len(got), got[0])
	}
	for range stats.HistoryLength {
		r.Add(stats.Sample{})
	}
	if got := r.Samples(); got != nil {
		t.Errorf("%d samples are left", len(got))
	}
}
