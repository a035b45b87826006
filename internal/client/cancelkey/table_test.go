package cancelkey

import (
	"bytes"
	"slices"
	"testing"
)

type counter int

func (c *counter) Cancel() { *c++ }

func TestOnlyTheWholeKeyCancels(t *testing.T) {
	var table Table
	var canceled counter
	entry := Entry{Owner: "ann", Target: &canceled}
	table.Add(&entry, 2, 258)
	key := entry.Key
	wrongEnd := slices.Concat(key.Secret[:31], []byte{^key.Secret[31]})
	for name, other := range map[string]Key{
		"another process": {key.PID + 1, key.Secret}, "another end": {key.PID, wrongEnd}, "a prefix": {key.PID, key.Secret[:4]},
	} {
		if table.Cancel(other) {
			t.Errorf("%s was taken", name)
		}
	}
	if !table.Cancel(key) || !table.CancelMatching(func(k []byte) bool { return bytes.Equal(k, key.Append(nil)) }) || canceled != 2 {
		t.Errorf("canceled %d times", canceled)
	}
	if key.peerID() != 258 || table.Find("ann", key.PID) == nil || table.Find("bob", key.PID) != nil || table.Restore(&Entry{Key: key}) {
		t.Error("the key has the wrong peer or user, or can be had twice")
	}
	table.Remove(key)
	if table.Cancel(key) {
		t.Error("a removed key still works")
	}
}
