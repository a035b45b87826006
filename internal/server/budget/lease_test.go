package budget

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// fakeMember is a member whose announcements and readings a test interleaves.
type fakeMember struct {
	lease
	member
	announced bool
	seen      *membership
}

// step does the next third of a round: announce, read or settle. Its pools at once use all that is granted.
func (p *fakeMember) step(fleet []*fakeMember, total int) {
	switch {
	case !p.announced:
		p.member.lease, p.announced = max(p.asking, p.granted, 1), true
	case p.seen == nil:
		p.seen = &membership{}
		for _, other := range fleet {
			if other.member.lease > 0 {
				p.seen.members = append(p.seen.members, other.member)
			}
		}
	default:
		p.updateShare(*p.seen, p.pid, total, 0, true)
		p.holds, p.announced, p.seen = p.granted-1, false, nil
	}
}

func TestLeasesNeverExceedTheTotalAndEndUpFair(t *testing.T) {
	const total, size = 50, 6
	for seed := range uint64(200) {
		dice := rand.New(rand.NewPCG(seed, 0))
		fleet := make([]*fakeMember, size)
		for i := range fleet {
			fleet[i] = &fakeMember{member: member{pid: uint32(i + 1)}}
		}
		for step := range 1500 {
			p := fleet[dice.IntN(size)]
			if step >= 700 {
				p.want = 30
			} else if dice.IntN(5) == 0 {
				p.want = 1 + dice.IntN(40)
			}
			p.step(fleet, total)
			// A newcomer's monitor uses the headroom for joining, so for a while it may be one too many.
			sum := 0
			for _, each := range fleet {
				sum += max(0, each.granted-1)
			}
			if sum > total-1 || step > 300 && sum > total-size {
				t.Fatalf("seed %d, step %d: pools may hold %d", seed, step, sum)
			}
		}
		for _, p := range fleet {
			if p.granted != total/size && p.granted != total/size+1 {
				t.Fatalf("seed %d: member %d ends with %d", seed, p.pid, p.granted)
			}
		}
	}
}

func TestMembershipTakesTheLargerLeaseOfAMemberThatIsChangingIt(t *testing.T) {
	f := fleetNamed("shop")
	r := f.membership([]heldLock{
		{f.lock(leaseTopic, 9), 20}, {f.lock(leaseTopic, 4), 20}, {f.lock(wantTopic, 3), 20}, {f.lock(ownsTopic, 77), 20},
		{f.lock(leaseTopic, 1), 10}, {fleetNamed("bank").lock(leaseTopic, 50), 10},
	})
	if len(r.members) != 2 || r.members[0] != (member{pid: 10, lease: 1}) || r.members[1] != (member{20, 9, 3, 1}) || r.owners[77] != 20 {
		t.Errorf("got %+v", r)
	}
}

func TestANewLockIsTakenBeforeTheOldOneIsDropped(t *testing.T) {
	kept := lock{high: 1, low: 1}
	sql := changeLocks(map[lock]bool{kept: true, {high: 1, low: 2}: true}, map[lock]bool{kept: true, {high: 1 << 31, low: 3}: true})
	want := []string{
		"SELECT pg_catalog.pg_try_advisory_lock_shared('-2147483648'::pg_catalog.int4, '3'::pg_catalog.int4);",
		"SELECT pg_catalog.pg_advisory_unlock_shared('1'::pg_catalog.int4, '2'::pg_catalog.int4);",
	}
	if sql != strings.Join(want, "") {
		t.Errorf("got %s", sql)
	}
}

func TestACancelLockMatchesOnlyForItsSenderAndForAShortTime(t *testing.T) {
	const sender, at = 40, 1_800_000_255
	key := []byte("12345678")
	announced := cancelLock(key, sender, at)
	for name, c := range map[string]struct {
		holder uint32
		key    string
		clock  int64
		want   bool
	}{
		"at once":                     {sender, "12345678", at, true},
		"a little later":              {sender, "12345678", at + requestTTL, true},
		"read a moment before":        {sender, "12345678", at - 1, true},
		"another key":                 {sender, "12345679", at, false},
		"replayed by another session": {sender + 1, "12345678", at, false},
		"too late":                    {sender, "12345678", at + requestTTL + 1, false},
		"when the clock's byte wraps": {sender, "12345678", at + 256, false},
	} {
		if got := (heldLock{announced, c.holder}).matches([]byte(c.key), c.clock); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestMembersThatPassTheLastPlaceRoundLeaveItFreeInTurn(t *testing.T) {
	fleet := membership{members: []member{{pid: 1, lease: 1, want: 3}, {pid: 2, lease: 1, want: 3}}}
	var takers []int
	for clock := range int64(3) {
		n := 0
		for _, m := range fleet.members {
			var ls lease
			ls.updateShare(fleet, m.pid, 3, clock, true)
			n += ls.asking - 1
		}
		takers = append(takers, n)
	}
	if want := []int{1, 1, 0}; !slices.Equal(takers, want) {
		t.Errorf("in three seconds the place was asked for %v times, want %v", takers, want)
	}
}
