package wal

import (
	"testing"
	"testing/synctest"
	"time"

	"pooler/internal/pool"
	"pooler/internal/server/topology"
)

func TestAPositionPastAPageHeaderFallsBackToThePagesStart(t *testing.T) {
	for insert, want := range map[uint64]uint64{8192 + 24: 8192, 16<<20 + 40: 16 << 20, 8192 + 48: 8192 + 48, 8184: 8184} {
		if got := lastRecordEnd(insert, 8192); got != want {
			t.Errorf("%d: got %d, want %d", insert, got, want)
		}
	}
}

func FuzzPositionsAndSnapshots(f *testing.F) {
	f.Add("16/B374D848")
	f.Add("10:20:10,14")
	f.Fuzz(func(t *testing.T, text string) {
		lsn, lsnErr := parseLSN(text)
		xmin, xmax, snapshotErr := parseSnapshot(text)
		if lsnErr != nil && lsn != 0 || snapshotErr != nil && xmin+xmax != 0 {
			t.Errorf("%q gave both a value and an error", text)
		}
	})
}

// rig plays the connections' parts by hand.
type rig struct {
	*testing.T
	Tracker
	primary, standby *Host
	outcomes         []bool
}

func inBubble(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		r.Configure(true, 5*time.Millisecond)
		r.primary = r.Follow(topology.Endpoint{Port: 1}, nil, topology.Role{}).(*Host)
		r.standby = r.Follow(topology.Endpoint{Port: 2}, nil, topology.Role{Standby: true}).(*Host)
		r.standby.follows, r.standby.missedAt = r.primary, pool.Now() // The bubble's clock is before the process's start.
		r.replayTo(100)
		test(r)
	})
}

func (r *rig) read() bool {
	return r.Await(Waiter{Done: func(_ Position, ok bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.outcomes = append(r.outcomes, ok)
	}}, 0)
}

func (r *rig) ask() *round {
	asked, _ := r.primary.takeRound()
	return asked
}

func (r *rig) answerWith(asked *round, lsn uint64) {
	r.answer(asked, Position{primary: r.primary, at: pool.Now(), lsn: lsn, xmax: lsn})
}

func (r *rig) replayTo(lsn uint64) {
	r.mu.Lock()
	r.standby.replay = replay{lsn: lsn}
	r.standby.lag.follow(r.standby.replay, r.primary)
	r.unlockAndRelease()
}

func (r *rig) expect(want ...bool) {
	r.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.outcomes) != len(want) || len(want) > 0 && r.outcomes[0] != want[0] {
		r.Fatalf("got the outcomes %v, want %v", r.outcomes, want)
	}
	r.outcomes = nil
}

func TestAReadIsServedOnlyByAQuestionThatBeganAfterIt(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.read()
		r.read()
		first := r.ask()
		r.read()
		r.answerWith(first, 100)
		r.expect(true, true)
		r.answerWith(r.ask(), 200)
		r.expect()
		r.replayTo(200)
		r.expect(true)
	})
}

func TestEveryWaitEnds(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.read()
		r.ask()
		time.Sleep(primaryTimeout)
		r.expect(false)

		r.read()
		r.answerWith(r.ask(), 200)
		r.standby.Close()
		r.expect(false)
	})
}

func TestAStandbyThatKeepsMissingCostsNoWaitUntilItHasCaughtUp(t *testing.T) {
	inBubble(t, func(r *rig) {
		for range 3 {
			time.Sleep(time.Millisecond)
			r.read()
			r.answerWith(r.ask(), 200)
			time.Sleep(5 * time.Millisecond)
			r.expect(false)
		}
		if r.read() {
			r.Fatal("a fourth read waits")
		}
		time.Sleep(time.Second)
		if status := r.Status(r.standby.Endpoint); status.Lag < time.Second || status.Problem == "" {
			r.Errorf("got %+v", status)
		}
		r.replayTo(200)
		r.answerWith(r.ask(), 200)
		if !r.read() {
			r.Fatal("it has caught up, and gets no read")
		}
		r.answerWith(r.ask(), 200)
		r.expect(true)
	})
}

func TestNoStandbyIsUsedBesideTwoPrimariesOrForAnother(t *testing.T) {
	inBubble(t, func(r *rig) {
		other := r.Follow(topology.Endpoint{Port: 3}, nil, topology.Role{}).(*Host)
		if r.read() || len(r.Standbys(nil)) > 0 {
			r.Error("a standby is used beside two primaries")
		}
		r.primary.Close()
		if r.read() || r.standby.Covers(Position{primary: other, lsn: 1, xmax: 1}) {
			r.Error("a standby is used for a primary that it is not known to follow")
		}
	})
}
