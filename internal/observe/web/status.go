package web

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"pooler/internal/observe/stats"
)

// freshness is how long one reading of the pooler serves every visitor.
const freshness = time.Second

// status is the body of /status.json. Times are seconds.
type status struct {
	Version string       `json:"version"`
	State   string       `json:"state"`
	Pools   list[pool]   `json:"pools"`
	History history      `json:"history"`
	Budgets []budget     `json:"budgets"`
	Advice  list[advice] `json:"advice"`
	Clients *clients     `json:"clients"` // nil for a stranger; nothing else may name a client
}

// reading is the pooler at one moment. It is immutable.
type reading struct {
	status
	at        time.Time
	histories map[string]stats.PoolHistory // of the listed pools, by ID
}

type readings struct {
	mu     sync.Mutex
	latest *reading
}

func (s *site) status(w http.ResponseWriter, r *http.Request) {
	reading := s.recentReading()
	body := reading.status
	body.Version = s.version
	if s.authorize(r) != nil {
		body.Clients = nil
	}
	id := r.URL.Query().Get("pool")
	if one, listed := reading.histories[id]; listed {
		body.History = sumHistories([]stats.PoolHistory{one})
		body.History.Pool = id
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // fails only if the asker has gone
}

func (s *site) recentReading() *reading {
	s.readings.mu.Lock()
	defer s.readings.mu.Unlock()
	if s.readings.latest == nil || time.Since(s.readings.latest.at) >= freshness {
		s.readings.latest = read(s.source)
	}
	return s.readings.latest
}

func read(source Source) *reading {
	histories, advised := source.History(), source.Advice()
	r := &reading{histories: map[string]stats.PoolHistory{}, status: status{
		State:   stateOf(source),
		Pools:   poolList(source.Pools(), source.Databases(), advised),
		History: sumHistories(histories),
		Budgets: convert(source.Budgets(), budgetRow),
		Advice:  adviceList(advised),
		Clients: &clients{Holders: listOf(source.Holders(), holderRow), Pins: listOf(source.Pins(), pinRow)},
	}}
	for _, h := range histories {
		id := poolID(h.Database, h.User)
		if slices.ContainsFunc(r.Pools.Rows, func(p pool) bool { return p.ID == id }) {
			r.histories[id] = h
		}
	}
	r.at = time.Now()
	return r
}

func stateOf(source Source) string {
	if source.Leaving() {
		return "stopping"
	}
	return map[stats.RunState]string{stats.Running: "running", stats.Paused: "paused", stats.Suspended: "suspended"}[source.State()]
}
