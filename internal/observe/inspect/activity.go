package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"pooler/internal/admin"
	"pooler/internal/observe/advice"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/server/diagnostics"
	"pooler/internal/server/registry"
)

// Activity returns a row for each client that runs a statement, waits or holds a backend. If a statement has run for a
// while, its server is asked what it waits for.
func (v *Views) Activity() []stats.Activity {
	const worthAsking = 500 * time.Millisecond
	clients := v.readActivity()
	var pools map[advice.PoolKey]*registry.Pool
	var targets []diagnostics.Target
	for _, row := range clients.rows {
		if row.State != stats.DoingQuery || row.StateAge < worthAsking {
			continue
		}
		if pools == nil {
			pools = byKey(v.of.Registry.Pools(""))
		}
		// PAUSE promises that no new connection is opened.
		if p := pools[poolOf(&row)]; p != nil && !p.Backends.Condition().Paused {
			targets = append(targets, diagnostics.Target{Server: row.Server, Pool: p})
		}
	}
	answers := v.of.Checker.Waits(targets)
	for i := range clients.rows {
		row := &clients.rows[i]
		clients.fillWait(row, answers[row.Server])
	}
	return clients.rows
}

// activity is the busy clients at one moment.
type activity struct {
	at        pool.Instant
	rows      []stats.Activity
	byBackend map[backendKey]*stats.Activity
}

type backendKey struct {
	server string
	pid    int
}

func (v *Views) readActivity() *activity {
	rows := append(v.of.Relay.Activity(), olderRows(v, func(s *stats.Staying) *stats.Activity { return s.Activity })...)
	slices.SortFunc(rows, func(a, b stats.Activity) int { return cmp.Compare(b.StateAge, a.StateAge) })
	a := &activity{at: pool.Now(), rows: rows, byBackend: map[backendKey]*stats.Activity{}}
	for i, row := range a.rows {
		if row.Server != "" {
			a.byBackend[backendKey{row.Server, row.ServerPID}] = &a.rows[i]
		}
	}
	return a
}

// holders returns the clients that have a backend, by pool.
func (a *activity) holders() map[advice.PoolKey][]advice.Holder {
	holders := map[advice.PoolKey][]advice.Holder{}
	for _, row := range a.rows {
		if row.Server != "" {
			holders[poolOf(&row)] = append(holders[poolOf(&row)], advice.Holder{Activity: row, Name: nameClient(&row)})
		}
	}
	return holders
}

// isFresh reports whether an answer still describes the present.
func (a *activity) isFresh(answer diagnostics.Answer[*diagnostics.Waits]) bool {
	const maxAge = 5 * time.Second
	return answer.Value != nil && a.at-answer.AnsweredAt < maxAge
}

// fillWait ignores an answer from before the statement began, which is about another statement.
func (a *activity) fillWait(row *stats.Activity, answer diagnostics.Answer[*diagnostics.Waits]) {
	if row.State != stats.DoingQuery || !a.isFresh(answer) || a.at-row.StateAge > answer.AskedAt {
		return
	}
	row.WaitEvent = answer.Value.Session(row.ServerPID).WaitEvent
	root, blocked := answer.Value.RootBlocker(row.ServerPID)
	if !blocked {
		return
	}
	switch ours := a.byBackend[backendKey{row.Server, root}]; {
	case root == diagnostics.PreparedTransaction:
		row.Blocker = "a prepared transaction (see pg_prepared_xacts)"
	case ours != nil:
		row.Blocker = fmt.Sprintf("%s, %s", nameClient(ours), ours.State)
	default:
		row.Blocker = nameSession(root, answer.Value.Session(root))
	}
}

func nameClient(row *stats.Activity) string {
	return fmt.Sprintf("client %d (application %q)", admin.ShownID(row.ClientID), row.ApplicationName)
}

func nameSession(pid int, s diagnostics.Session) string {
	facts := []string{fmt.Sprintf("application %q, user %q", s.ApplicationName, s.User)}
	if s.Addr != "" {
		facts = append(facts, "from "+s.Addr)
	}
	if s.State != "" {
		facts = append(facts, s.State)
	}
	return fmt.Sprintf("server process %d (%s), not a client of this pooler", pid, strings.Join(facts, ", "))
}

func poolOf(row *stats.Activity) advice.PoolKey {
	return advice.PoolKey{Database: row.Database, User: row.PoolUser}
}

func keyOf(p *registry.Pool) advice.PoolKey {
	return advice.PoolKey{Database: p.Database, User: p.User}
}

func byKey(pools []*registry.Pool) map[advice.PoolKey]*registry.Pool {
	keyed := make(map[advice.PoolKey]*registry.Pool, len(pools))
	for _, p := range pools {
		keyed[keyOf(p)] = p
	}
	return keyed
}
