package advice

import (
	"strconv"
	"testing"
	"time"

	"pooler/internal/observe/stats"
)

func TestThoseWhoHoldNowComeFirstAndTimeIsForgottenAfterFiveMinutes(t *testing.T) {
	var h HoldTimes
	h.Add(HolderKey{ApplicationName: "early"}, Held{Active: time.Minute})
	h.Advance(4 * time.Minute)
	h.Add(HolderKey{ApplicationName: "late"}, Held{Idle: time.Second, Pinned: 2 * time.Second})
	rows := h.Holders(map[HolderKey]stats.Holder{{ApplicationName: "now"}: {Active: 1}})
	if len(rows) != 3 || rows[0].ApplicationName != "now" || rows[1].ActiveTime != time.Minute {
		t.Errorf("got %+v", rows)
	}
	h.Advance(5 * time.Minute)
	want := stats.Holder{ApplicationName: "late", IdleTime: time.Second, PinnedTime: 2 * time.Second}
	if rows := h.Holders(nil); len(rows) != 1 || rows[0] != want {
		t.Errorf("got %+v", rows)
	}
}

func TestManyNamesNeitherGrowHoldTimesNorHideAHeavyUser(t *testing.T) {
	const crowd = 20 * maxHolders
	var h HoldTimes
	for i := range crowd {
		h.Add(HolderKey{ApplicationName: strconv.Itoa(i)}, Held{Active: ms})
		if i == crowd/2 {
			h.Add(HolderKey{ApplicationName: "heavy"}, Held{Active: time.Minute})
		}
	}
	rows, total := h.Holders(nil), time.Duration(0)
	for _, row := range rows {
		total += row.Time()
	}
	if len(rows) > maxHolders || rows[0].ApplicationName != "heavy" || rows[1].Addr != stats.AllOthers || total != time.Minute+crowd*ms {
		t.Errorf("%d rows with %v, from %+v", len(rows), total, rows[:2])
	}
}
