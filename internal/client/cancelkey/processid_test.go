package cancelkey

import "testing"

func addEntries(table *Table, count, peerID int) (entries []*Entry) {
	for range count {
		e := &Entry{Owner: "ann", Target: new(counter)}
		table.Add(e, 0, peerID)
		entries = append(entries, e)
	}
	return entries
}

func TestEachProcessIDIsUniquePositiveAndNoServers(t *testing.T) {
	const highestOfLinux = 1 << 22
	for _, peerID := range []int{0, 1, 300, 1<<14 - 1} {
		seen := map[uint32]bool{}
		for _, e := range addEntries(new(Table), peerProcessIDs, peerID) {
			if seen[e.PID] || int32(e.PID) <= highestOfLinux || peerID != 0 && e.peerID() != peerID {
				t.Fatalf("peer %d gave out %#x after %d others", peerID, e.PID, len(seen))
			}
			seen[e.PID] = true
		}
	}
}

func TestAPeerUsesEveryOtherProcessIDBeforeOneAgain(t *testing.T) {
	var table Table
	seen := map[uint32]bool{}
	for range peerProcessIDs {
		e := addEntries(&table, 1, 1)[0]
		table.Remove(e.Key)
		seen[e.PID] = true
	}
	if len(seen) != peerProcessIDs {
		t.Errorf("%d of %d were used", len(seen), peerProcessIDs)
	}
}

func TestASharedProcessIDNamesNobodyButItsKeysStillCancel(t *testing.T) {
	var table Table
	addEntries(&table, peerProcessIDs, 1)
	extra := addEntries(&table, 1, 1)[0]
	if table.Find("ann", extra.PID) != nil || !table.Cancel(extra.Key) || *extra.Target.(*counter) != 1 {
		t.Error("a client past the last process ID is found by it, or cannot cancel")
	}

	table = Table{}
	first := addEntries(&table, 1, 1)[0]
	twin := &Entry{Key: Key{first.PID, []byte{^first.Secret[0], 0, 0, hopsMask}}, Owner: "ann", Target: new(counter)}
	if !table.Restore(twin) || table.Find("ann", first.PID) != nil {
		t.Error("a client from an older release cannot move, or is taken for another")
	}
	table.Remove(twin.Key)
	if table.Find("ann", first.PID) != first.Target {
		t.Error("the remaining client is not found")
	}
}

func TestTwoProcessesOfATakeoverShareNoProcessID(t *testing.T) {
	var old, next Table
	inOld := addEntries(&old, 5000, 1)
	next.Reserve(old.Claimed(1), 1)
	inOld = append(inOld, addEntries(&old, 2000, 1)...)
	addEntries(&next, 20000, 1)
	for _, e := range inOld {
		if next.Find("ann", e.PID) != nil {
			t.Fatalf("both have %#x", e.PID)
		}
	}
}

func TestNobodyIsFoundBesideAnOlderReleaseThatClaimsNothing(t *testing.T) {
	var table Table
	table.Reserve(nil, 1)
	e := addEntries(&table, 1, 1)[0]
	if table.Find("ann", e.PID) != nil {
		t.Error("found while the older process runs")
	}
	table.EndReservation()
	if table.Find("ann", e.PID) != e.Target {
		t.Error("not found afterwards")
	}
}
