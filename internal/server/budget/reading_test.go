package budget

import (
	"context"
	"errors"
	"strings"
	"testing"
)

// canned answers with rows of words.
type canned []string

func (c canned) Query(context.Context, string, ...string) (rows [][]*string, _ error) {
	for _, line := range c {
		var row []*string
		for word := range strings.FieldsSeq(line) {
			row = append(row, &word)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func TestAReadingCountsEveryoneButItself(t *testing.T) {
	r, err := Measure(t.Context(), canned{"server x 100 5 7 0 1", "backend 6 10 1", "backend 7 11 2", "role 11 4", "database 1 9"})
	if err != nil {
		t.Fatal(err)
	}
	if r.Sum(2) != (Sum{100, 5, 2, 1}) || r.Self != (Backend{7, 11, 2}) || r.RoleLimits[11] != 4 || r.DatabaseLimits[1] != 9 {
		t.Errorf("got %+v", r)
	}
}

func TestALookAlikesAnswerIsNoReading(t *testing.T) {
	for _, answer := range []canned{nil, {""}, {"1"}, {"server x"}, {"server x many 5 7 0 1"}, {"server x 100 5 7 0 1"}} {
		if _, err := Measure(t.Context(), answer); !errors.Is(err, errUnexpectedAnswer) {
			t.Errorf("%q: got %v", answer, err)
		}
	}
}
