package settings

import (
	"hash/maphash"
	"maps"
	"slices"
	"testing"
)

type pairs = map[string]string

func TestSetsAreEqualExactlyWhenTheirContentsAre(t *testing.T) {
	seed := maphash.MakeSeed()
	contents := []pairs{
		nil, {}, {"a": ""}, {"": "a"}, {"a": "bc"}, {"ab": "c"}, {"A": "bc"},
		{"a": "b", "c": "d"}, {"a": "d", "c": "b"}, {"a": "b,c=d"}, {"a": "é \xff'\n"},
	}
	for _, left := range contents {
		set := Of(left)
		if !maps.Equal(set.Map(), left) || set.Empty() != (len(left) == 0) {
			t.Errorf("%q became %q", left, set.Map())
		}
		for _, right := range contents {
			var built Values
			for name, value := range right {
				built = built.With(name, value)
			}
			if same := maps.Equal(left, right); (set == built) != same || (set.Hash(seed) == built.Hash(seed)) != same {
				t.Errorf("%q and %q: == or Hash does not say %v", left, right, same)
			}
		}
	}
}

func TestLookupTellsEmptyFromAbsent(t *testing.T) {
	set := Of(pairs{"a": "b", "empty": ""})
	for name, want := range map[string]bool{"a": true, "empty": true, "b": false, "": false} {
		if value, ok := set.Lookup(name); ok != want || value != set.Map()[name] || value != set.Get(name) {
			t.Errorf("%q: got %q, %v", name, value, ok)
		}
	}
}

func TestAllYieldsInTheOrderOfTheNames(t *testing.T) {
	var got []string
	for name, value := range Of(pairs{"c": "1", "ab": "2", "a": "3", "d": "4"}).All() {
		got = append(got, name+value)
		if name == "c" {
			break
		}
	}
	if !slices.Equal(got, []string{"a3", "ab2", "c1"}) {
		t.Errorf("got %q", got)
	}
}

func TestDerivedSetsLeaveTheOriginalAlone(t *testing.T) {
	source := pairs{"a": "1", "b": "2"}
	set := Of(source)
	clear(source)
	clear(set.Map())
	for name, c := range map[string]struct {
		got  Values
		want pairs
	}{
		"With, new":       {set.With("c", ""), pairs{"a": "1", "b": "2", "c": ""}},
		"With, replacing": {set.With("a", "3"), pairs{"a": "3", "b": "2"}},
		"Without":         {set.Without("a"), pairs{"b": "2"}},
		"Without, absent": {set.Without("c"), pairs{"a": "1", "b": "2"}},
		"Without, all":    {set.Without("a").Without("b"), nil},
		"Over":            {set.Over(Of(pairs{"a": "0", "c": "3"})), pairs{"a": "1", "b": "2", "c": "3"}},
		"Over nothing":    {set.Over(Values{}), pairs{"a": "1", "b": "2"}},
		"nothing Over":    {Values{}.Over(set), pairs{"a": "1", "b": "2"}},
		"the original":    {set, pairs{"a": "1", "b": "2"}},
	} {
		if c.got != Of(c.want) {
			t.Errorf("%s: got %q, want %q", name, c.got.Map(), c.want)
		}
	}
}

func TestChangesAreTheNewAndTheDifferent(t *testing.T) {
	earlier := Of(pairs{"same": "1", "changed": "1", "gone": "1"})
	changes := Of(pairs{"same": "1", "changed": "2", "new": ""}).Changes(earlier)
	if got := maps.Collect(changes); !maps.Equal(got, pairs{"changed": "2", "new": ""}) {
		t.Errorf("got %q", got)
	}
	for name := range changes {
		if name == "changed" {
			break
		}
		t.Errorf("%q came first", name)
	}
}
