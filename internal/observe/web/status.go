package web

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"pooler/internal/observe/stats"
)

// snapshotTTL is how long one snapshot serves every visitor.
const snapshotTTL = time.Second

// status is the body of /status.json. Times are seconds.
type status struct {
	Version string       `json:"version"`
	State   string       `json:"state"`
	Pools   list[pool]   `json:"pools"`
	History history      `json:"history"`
	Budgets []budget     `json:"budgets"`
	Hosts   list[host]   `json:"hosts"`
	Advice  list[advice] `json:"advice"`
	Clients *clients     `json:"clients"` // Clients is nil for an unauthorized visitor. No other field may name a client.
}

// snapshot is the pooler at one moment. It is immutable.
type snapshot struct {
	status
	at        time.Time
	histories map[string]stats.PoolHistory // histories has the listed pools, by ID.
}

func (s *site) status(w http.ResponseWriter, r *http.Request) {
	current := s.recentSnapshot()
	body := current.status
	body.Version = s.version
	if s.authorize(r) != nil {
		body.Clients = nil
	}
	id := r.URL.Query().Get("pool")
	if one, listed := current.histories[id]; listed {
		body.History = sumHistories([]stats.PoolHistory{one})
		body.History.Pool = id
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // This fails only if the client has gone.
}

func (s *site) recentSnapshot() *snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil || time.Since(s.latest.at) >= snapshotTTL {
		s.latest = read(s.source)
	}
	return s.latest
}

func read(source Source) *snapshot {
	histories, advised := source.History(), source.Advice()
	r := &snapshot{histories: map[string]stats.PoolHistory{}, status: status{
		State:   stateOf(source),
		Pools:   poolList(source.Pools(), source.Databases(), advised),
		History: sumHistories(histories),
		Budgets: convert(source.Budgets(), budgetRow),
		Hosts:   hostList(source.Hosts()),
		Advice:  adviceList(advised),
		Clients: &clients{
			Holders: listOf(source.Holders(), holderRow), Pins: listOf(source.Pins(), pinRow), Applications: applicationList(source.Applications()),
		},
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
