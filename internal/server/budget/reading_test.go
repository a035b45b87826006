package budget

import (
	"errors"
	"strings"
	"testing"
)

// canned is an answer, with commas between the columns.
type canned []string

func (c canned) parse() (*Reading, error) {
	var rows [][]*string
	for _, line := range c {
		var row []*string
		for word := range strings.SplitSeq(line, ",") {
			row = append(row, &word)
		}
		rows = append(rows, row)
	}
	return parseReading(rows, measurement)
}

func TestAReadingCountsEveryoneButItself(t *testing.T) {
	r, err := canned{"server,x,5432,100,3,2,7,1", "reserved,", "backend,6,10,1", "backend,7,11,2", "role,11,4", "database,1,9"}.parse()
	if err != nil {
		t.Fatal(err)
	}
	if r.Sum(2) != (Sum{100, 5, 2, 1}) || r.Self != (Backend{7, 11, 2}) || r.RoleLimits[11] != 4 || r.DatabaseLimits[1] != 9 {
		t.Errorf("got %+v", r)
	}
}

func TestALookAlikesAnswerIsNoReading(t *testing.T) {
	for _, answer := range []canned{nil, {""}, {"1"}, {"server,x"}, {"server,x,5432,many,3,2,7,1"}, {"server,x,5432,100,3,2,7,1"}} {
		if _, err := answer.parse(); !errors.Is(err, errUnexpectedAnswer) {
			t.Errorf("%q: got %v", answer, err)
		}
	}
}
