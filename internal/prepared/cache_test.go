package prepared

import (
	"regexp"
	"slices"
	"testing"

	"pooler/internal/proto"
	"pooler/internal/sql/settings"
)

func keyOf(text string) Key { return Key{Statement: NewStatement(text, settings.Values{})} }

func expectEvicted(t *testing.T, c *Cache, want ...*Entry) {
	t.Helper()
	if got := c.TakeEvicted(); !slices.Equal(got, want) {
		t.Errorf("evicted %v, want %v", got, want)
	}
}

func TestTheLeastRecentlyUsedIsEvictedFirst(t *testing.T) {
	cache := NewCache()
	a, b, c := cache.Add(keyOf("a"), 3), cache.Add(keyOf("b"), 3), cache.Add(keyOf("c"), 3)
	expectEvicted(t, cache)
	if cache.Use(keyOf("a")) != a {
		t.Fatal("a is lost")
	}
	d := cache.Add(keyOf("d"), 3)
	expectEvicted(t, cache, b)
	if cache.Use(keyOf("b")) != nil || cache.Len() != 3 {
		t.Errorf("b is still in use, or %d entries are", cache.Len())
	}
	cache.Trim(1)
	expectEvicted(t, cache, c, a)
	if e := cache.Add(keyOf("e"), 0); cache.Use(keyOf("e")) != e {
		t.Error("with no capacity, the statement about to run is lost")
	}
	expectEvicted(t, cache, d)
}

func TestClientsWithOtherSettingsShareNoEntry(t *testing.T) {
	cache, key := NewCache(), keyOf("a")
	cache.Add(key, 2)
	key.Context = searchPath("other")
	if cache.Use(key) != nil {
		t.Error("shared")
	}
}

func TestEvictingAReplacedEntryAgainSparesItsSuccessor(t *testing.T) {
	cache := NewCache()
	other, old := cache.Add(keyOf("other"), 2), cache.Add(keyOf("a"), 2)
	successor := cache.Add(keyOf("a"), 2)
	expectEvicted(t, cache, old)
	cache.Evict(old)
	expectEvicted(t, cache, old)
	if cache.Use(keyOf("a")) != successor || cache.Use(keyOf("other")) != other {
		t.Error("a live entry went with it")
	}
}

func TestClearLeavesNothingToUseOrClose(t *testing.T) {
	cache := NewCache()
	cache.Add(keyOf("a"), 1)
	cache.Add(keyOf("b"), 1)
	cache.Clear()
	expectEvicted(t, cache)
	if cache.Len() != 0 || cache.Use(keyOf("b")) != nil {
		t.Error("an entry is left")
	}
}

func TestANameIsNeverUsedTwice(t *testing.T) {
	seen := map[string]bool{}
	for range 2 {
		cache := NewCache()
		form := regexp.MustCompile("^" + regexp.QuoteMeta(cache.Prefix()) + "[0-9]+$")
		for i := range 20 {
			name := cache.Add(keyOf("a"), 1).Name
			if seen[name] || !form.MatchString(name) || len(name) > proto.MaxName {
				t.Fatalf("%q is repeated or malformed", name)
			}
			seen[name] = true
			if i%3 == 0 {
				cache.Clear()
			}
		}
	}
}
