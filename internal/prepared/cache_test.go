package prepared

import (
	"regexp"
	"slices"
	"testing"

	"pooler/internal/proto"
	"pooler/internal/sql/settings"
)

func keyOf(text string) cacheKey { return cacheKey{statement: newIdentity(text, settings.Values{})} }

func expectEvicted(t *testing.T, c *cache, want ...*entry) {
	t.Helper()
	if got := c.takeEvicted(); !slices.Equal(got, want) {
		t.Errorf("evicted %v, want %v", got, want)
	}
}

func TestTheLeastRecentlyUsedIsEvictedFirst(t *testing.T) {
	cache := newCache()
	a, b, c := cache.add(keyOf("a"), 3), cache.add(keyOf("b"), 3), cache.add(keyOf("c"), 3)
	expectEvicted(t, cache)
	if cache.use(keyOf("a")) != a {
		t.Fatal("a is lost")
	}
	d := cache.add(keyOf("d"), 3)
	expectEvicted(t, cache, b)
	if cache.use(keyOf("b")) != nil || len(cache.entries) != 3 {
		t.Errorf("b is still in use, or %d entries are", len(cache.entries))
	}
	cache.trim(1)
	expectEvicted(t, cache, c, a)
	if e := cache.add(keyOf("e"), 0); cache.use(keyOf("e")) != e {
		t.Error("with no capacity, the statement about to run is lost")
	}
	expectEvicted(t, cache, d)
}

func TestClientsWithOtherSettingsShareNoEntry(t *testing.T) {
	cache, key := newCache(), keyOf("a")
	cache.add(key, 2)
	key.context = searchPath("other")
	if cache.use(key) != nil {
		t.Error("shared")
	}
}

func TestEvictingAReplacedEntryAgainSparesItsSuccessor(t *testing.T) {
	cache := newCache()
	other, old := cache.add(keyOf("other"), 2), cache.add(keyOf("a"), 2)
	successor := cache.add(keyOf("a"), 2)
	expectEvicted(t, cache, old)
	cache.evict(old)
	expectEvicted(t, cache, old)
	if cache.use(keyOf("a")) != successor || cache.use(keyOf("other")) != other {
		t.Error("a live entry went with it")
	}
}

func TestClearLeavesNothingToUseOrClose(t *testing.T) {
	cache := newCache()
	cache.add(keyOf("a"), 1)
	cache.add(keyOf("b"), 1)
	cache.clear()
	expectEvicted(t, cache)
	if len(cache.entries) != 0 || cache.use(keyOf("b")) != nil {
		t.Error("an entry is left")
	}
}

func TestANameIsNeverUsedTwice(t *testing.T) {
	seen := map[string]bool{}
	for range 2 {
		cache := newCache()
		form := regexp.MustCompile("^" + regexp.QuoteMeta(cache.prefix) + "[0-9]+$")
		for i := range 20 {
			name := cache.add(keyOf("a"), 1).name
			if seen[name] || !form.MatchString(name) || len(name) > proto.MaxName {
				t.Fatalf("%q is repeated or malformed", name)
			}
			seen[name] = true
			if i%3 == 0 {
				cache.clear()
			}
		}
	}
}
