package advice

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pooler/internal/observe/stats"
	"pooler/internal/proto"
)

func holding(n int, state stats.Doing, waitEvent, blocker string) []Holder {
	activity := stats.Activity{State: state, StateAge: 30 * time.Second, WaitEvent: waitEvent, Blocker: blocker}
	return slices.Repeat([]Holder{{Activity: activity, Name: "secret-" + string(state)}}, n)
}

func TestThePresentComesBeforeAHistoryThatAsksForABiggerPool(t *testing.T) {
	running, idle := holding(5, stats.DoingQuery, "", ""), holding(4, stats.DoingIdleInTransaction, "", "")
	blocked := holding(4, stats.DoingQuery, "Lock:tuple", "secret-blocker")
	stall := func(p Present) Present {
		p.Waiting, p.OldestWait, p.Standstill, p.Open = 7, 29*time.Second, 29*time.Second, len(p.Holders)
		return p
	}
	// In a queue that moves, the last holder has only just got its backend.
	queue := func(p Present) Present {
		p = stall(p)
		p.Standstill, p.Holders = 0, slices.Clone(p.Holders)
		p.Holders[len(p.Holders)-1].StateAge = ms
		return p
	}
	for name, c := range map[string]struct {
		Present
		diagnosis    stats.Diagnosis
		severity     stats.Severity
		cause, other string
	}{
		"paused":           {stall(Present{Paused: true}), stats.PoolPaused, stats.Degraded, "paused", "RESUME"},
		"suspended":        {Present{Suspended: true}, stats.PoolPaused, stats.Degraded, "suspended", "RESUME"},
		"down, unqueued":   {Present{Hosts: "db:5432", Login: LoginUnreachable, LoginError: "refused"}, stats.ServerDown, stats.Failing, "db:5432 cannot be reached: refused", ""},
		"down, but moving": {Present{Open: 5, Login: LoginUnreachable}, stats.ServerDown, stats.Degraded, "cannot be reached", ""},
		"silent":           {stall(Present{Dialing: 1}), stats.ServerDown, stats.Failing, "not finished a login in 29.0 s", ""},
		"wrong password":   {Present{Login: LoginRefused, LoginError: "password"}, stats.Refusing, stats.Failing, "password", ""},
		"full":             {stall(Present{Login: LoginNoRoom, LoginError: "too many"}), stats.ServerFull, stats.Failing, "too many", "SHOW BUDGET"},
		"at the budget":    {queue(Present{Holders: running, AtLimit: budgetSetting}), stats.ServerFull, stats.Degraded, "budget", "would not help"},
		"at a limit":       {queue(Present{Holders: running, AtLimit: "max_db_connections"}), stats.TooSmall, stats.Degraded, "max_db_connections", "would not help"},
		"blocked":          {stall(Present{Holders: slices.Concat(blocked, idle[:1])}), stats.Blocked, stats.Failing, "4 of 5", "Blocked by secret-blocker."},
		"a contended row":  {queue(Present{Holders: holding(4, stats.DoingQuery, "Lock:tuple", "")}), stats.Blocked, stats.Degraded, "for locks", "take turns"},
		"idle":             {queue(Present{Holders: slices.Concat(idle, running[:1])}), stats.IdleInTransaction, stats.Degraded, "4 of 5", "secret-idle"},
		"idle, unqueued":   {Present{Open: 5, Holders: idle}, stats.IdleInTransaction, stats.Fine, "", "secret-idle"},
		"pins":             {stall(Present{Holders: holding(5, stats.DoingPinned, "", "")}), stats.MostlyPinned, stats.Failing, "between", "secret-pinned"},
		"no room to pin":   {queue(Present{Holders: running, PinWaiters: 7}), stats.MostlyPinned, stats.Degraded, "another pin", "raise max_pinned"},
		"stalled":          {stall(Present{Holders: running}), stats.Stalled, stats.Failing, "7 clients are waiting, the oldest for 29.0 s", "secret-active"},
		"waiters time out": {Present{Open: 5, Holders: running, Waiting: 1, OldestWait: time.Second}, stats.Stalled, stats.Failing, "free for 30.0 s", ""},
		"not asked":        {stall(Present{Holders: running, NotAsked: "no room"}), stats.Stalled, stats.Failing, "29.0 s", "could not be asked"},
		"only busy":        {queue(Present{Holders: running}), stats.TooSmall, stats.Degraded, "too small", "Raise pool_size to 8"},
		"busy earlier":     {Present{}, stats.TooSmall, stats.Fine, "", "Raise pool_size to 8"},
	} {
		got := Advise([]Pool{{Size: 5, Past: past(minute(250, 20*ms).queued()), Present: c.Present}})[0]
		public := got.Cause + got.Action + got.Evidence
		if got.Diagnosis != c.diagnosis || got.Severity != c.severity || !strings.Contains(got.Cause, c.cause) || !strings.Contains(public+got.Names, c.other) {
			t.Errorf("%s: got %+v", name, got)
		}
		if strings.Contains(public, "secret") || (got.Cause == "") != (got.Severity == stats.Fine) {
			t.Errorf("%s: a client is named in public, or the cause does not fit the severity: %+v", name, got)
		}
		if strings.Contains(public, "Raise pool_size") != strings.Contains(c.other, "Raise pool_size") {
			t.Errorf("%s: wrong about raising the size: %+v", name, got)
		}
	}
}

func TestTheSecondsOfAFaultNeverReadAsTooSmall(t *testing.T) {
	history := historyOf(minute(100, 20*ms), phase{29, stats.Sample{Backends: 5, Waiters: 7}})
	pool := Pool{Size: 5, Past: history.Past()}
	if got := Advise([]Pool{pool})[0]; got.Advised < 5 {
		t.Fatalf("the stall does not show in the history: %+v", got)
	}
	pool.Present = Present{Open: 5, Holders: holding(5, stats.DoingQuery, "Lock:tuple", "another")}
	history.MarkFault(FaultAge(pool))
	if got := Advise([]Pool{{Size: 5, Past: history.Past()}})[0]; got.Diagnosis != stats.WellSized || got.Needed > 2.01 {
		t.Errorf("got %+v", got)
	}
}

func TestFaultsOfNoPoolShareARowAndKeepChosenNamesOutOfTheCause(t *testing.T) {
	var refusals stats.Refusals
	now := time.Now()
	refusals.Note(proto.Fatalf(proto.InvalidCatalogName, "no such database: secret"), "secret", "ann", now)
	refusals.Note(proto.Fatalf(proto.TooManyConnections, "no more connections allowed (max_client_conn)"), "app", "ann", now)
	refusals.Note(proto.Fatalf(proto.InvalidPassword, "wrong password"), "app", "ann", now)
	rows := Admission{Disabled: []string{"app"}, Clients: 9, MaxClients: 9, Refusals: refusals.Recent(now)}.Rows()
	if len(rows) != 2 || rows[0].Database != "app" || rows[1].Database != stats.AllOthers || rows[1].Setting != clientsSetting {
		t.Fatalf("got %+v", rows)
	}
	if all := rows[1]; !strings.Contains(all.Cause, "does not exist") || strings.Contains(all.Cause, "secret") || !strings.Contains(all.Names, "secret") {
		t.Errorf("got %+v", all)
	}
	if later := (Admission{Refusals: refusals.Recent(now.Add(2 * stats.RefusalMemory))}).Rows(); later != nil {
		t.Errorf("still refusing: %+v", later)
	}
}

func BenchmarkAdviseForFiveThousandBusyPools(b *testing.B) {
	pools := slices.Repeat([]Pool{{Size: 5, Past: past(minute(250, 20*ms).lasting(stats.HistoryLength))}}, 5000)
	for b.Loop() {
		Advise(pools)
	}
}
