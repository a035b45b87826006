package metrics

import (
	"cmp"
	"slices"
)

// ranking gives a bounded number of labels to the keys that were busy last. Among equals, a key keeps the label that it has.
type ranking[Key comparable] struct {
	labeled map[Key]bool
	// busyAt has the number of the scrape at which each key was last busy.
	busyAt  map[Key]int
	scrapes int
}

// assign is called once a scrape, with all the keys that exist.
func (r *ranking[Key]) assign(keys []Key, busy map[Key]bool, limit int) {
	r.scrapes++
	busyAt := make(map[Key]int, len(keys))
	for _, key := range keys {
		busyAt[key] = r.busyAt[key]
		if busy[key] {
			busyAt[key] = r.scrapes
		}
	}
	keys = slices.Clone(keys)
	slices.SortStableFunc(keys, func(a, b Key) int {
		return cmp.Or(cmp.Compare(busyAt[b], busyAt[a]), cmp.Compare(oneIf(r.labeled[b]), oneIf(r.labeled[a])))
	})
	r.labeled, r.busyAt = map[Key]bool{}, busyAt
	for _, key := range keys[:min(limit, len(keys))] {
		r.labeled[key] = true
	}
}
