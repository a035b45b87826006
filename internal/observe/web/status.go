package web

import (
	"cmp"
	"encoding/json"
	"net/http"

	"pooler/internal/observe/stats"
)

// status is the body of /status.json. Times are seconds.
type status struct {
	Version  string    `json:"version"`
	State    string    `json:"state"`
	Totals   totals    `json:"totals"`
	Headline *headline `json:"headline"` // Headline is nil while no client suffers.
	Only     *pool     `json:"only"`     // Only is the pool that the lists are narrowed to, or nil.

	Pools   list[pool]   `json:"pools"`
	History history      `json:"history"`
	Budgets []budget     `json:"budgets"`
	Hosts   list[host]   `json:"hosts"`
	Advice  list[advice] `json:"advice"`
	Clients *clients     `json:"clients"` // Clients is nil for an unauthorized visitor. No other field may name a client.
}

// status takes a pool's ID in "pool", which narrows the history, or in "only", which also narrows the lists.
func (s *site) status(w http.ResponseWriter, r *http.Request) {
	current := s.recentSnapshot()
	parameters := r.URL.Query()
	var shown scope
	if only, exists := current.index.byID[parameters.Get("only")]; exists {
		shown.only = &only
	}
	body := status{
		Version: s.version, State: current.state, Totals: current.totals, Headline: current.headline, Only: shown.only,
		History: current.historyOf(cmp.Or(parameters.Get("only"), parameters.Get("pool"))),
		Budgets: current.budgets,
		Pools:   listOf(current.pools, func(p pool) bool { return shown.hasPool(p.ID) }),
		Hosts:   listOf(current.hosts, func(h host) bool { return shown.hasDatabase(h.Database) }),
		Advice:  listOf(current.advice, shown.hasAdvice),
	}
	if s.authorize(r) == nil {
		body.Clients = current.clientsIn(shown, body.Advice.Rows)
	}
	writeJSON(w, body)
}

// scope is the part of the pooler that a visitor asks about. The zero value is all of it.
type scope struct{ only *pool }

func (s scope) hasPool(id string) bool       { return s.only == nil || s.only.ID == id }
func (s scope) hasDatabase(name string) bool { return s.only == nil || s.only.Database == name }
func (s scope) hasAdvice(a advice) bool      { return s.only == nil || a.concerns(*s.only) }

// historyOf returns the sum of all pools if none has that ID.
func (s *snapshot) historyOf(id string) history {
	if _, exists := s.index.byID[id]; !exists {
		return s.history
	}
	one := sumHistories([]stats.PoolHistory{s.histories[id]})
	one.Pool = id
	return one
}

func (s *snapshot) clientsIn(shown scope, listed []advice) *clients {
	names := map[string]string{}
	for _, a := range listed {
		if a.names != "" {
			names[a.ID] = a.names
		}
	}
	if s.headline != nil {
		names[s.headline.ID] = s.headline.names
	}
	return &clients{
		Holders:      listOf(s.holders, func(h holder) bool { return shown.hasPool(h.poolID) }),
		Pins:         listOf(s.pins, func(p pin) bool { return shown.hasPool(p.poolID) }),
		Applications: listOf(s.applications, func(a application) bool { return shown.hasPool(a.poolID) }),
		Queries:      listOf(s.queries, func(q query) bool { return shown.hasDatabase(q.Database) }),
		AdviceNames:  names,
	}
}

func writeJSON(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // This fails only if the client has gone.
}
