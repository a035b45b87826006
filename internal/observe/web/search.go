package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// search answers /pools.json with the pools whose "database / user" contains the parameter "search".
func (s *site) search(w http.ResponseWriter, r *http.Request) {
	wanted := searchKey(r.URL.Query().Get("search"))
	pools := s.recentSnapshot().pools
	if wanted != "" {
		// The shortest names come first, so that a pool's full name finds it however many other names contain it.
		length := func(p pool) int { return len(p.Database) + len(p.User) }
		pools = slices.DeleteFunc(slices.Clone(pools), func(p pool) bool {
			return !strings.Contains(searchKey(p.Database+"/"+p.User), wanted)
		})
		slices.SortFunc(pools, func(a, b pool) int {
			return cmp.Or(cmp.Compare(length(a), length(b)), cmp.Compare(a.ID, b.ID))
		})
	}
	writeJSON(w, list[pool]{Rows: pools[:min(len(pools), maxRows)], Total: len(pools)})
}

// searchKey ignores case and spaces.
func searchKey(text string) string {
	return strings.ToLower(strings.ReplaceAll(text, " ", ""))
}
