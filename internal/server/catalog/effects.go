package catalog

import (
	"cmp"
	"slices"
	"strings"

	"pooler/internal/sql/sqlscan"
)

const (
	// unreadable is what a function causes that the pooler cannot see into.
	unreadable = sqlscan.Hides | sqlscan.KeepsState | sqlscan.Dblink
	// leavesState is what may outlast the transaction on the backend.
	leavesState = unreadable | sqlscan.Sets | sqlscan.Locks | sqlscan.Temporary | sqlscan.HoldsCursor | sqlscan.Listens |
		sqlscan.Prepares | sqlscan.Creates
)

// effects is what one use of a name may do. It is immutable once it has been added, so that callers can share it.
type effects struct {
	flags sqlscan.Flags
	// settings is sorted.
	settings []string
	// through is the first part or callee that was found to leave state. It is empty if the code itself does.
	through string
	// function is the cause of any unreadable flag.
	function string
}

func union(a, b []string) []string {
	if len(a) == 0 {
		return b
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// addEffects adds to what a use does.
func (g *graph) addEffects(u *use, more *effects) {
	// A probe for so many names is no longer narrow, so the use is asked about all that are known.
	const maxSettings = 128
	old := cmp.Or(u.effects, new(effects))
	sum := &effects{flags: old.flags | more.flags, settings: union(old.settings, more.settings), through: old.through, function: old.function}
	if old.flags&leavesState == 0 {
		sum.through = more.through
	}
	if old.flags&unreadable == 0 || more.flags&^old.flags&sqlscan.Hides != 0 {
		sum.function = more.function
	}
	if len(sum.settings) > maxSettings {
		sum.flags, sum.settings = sum.flags|sqlscan.Hides|sqlscan.SetsListed, old.settings
	}
	if sum.flags != old.flags || len(sum.settings) != len(old.settings) {
		u.effects = sum
		g.changed = append(g.changed, u)
	}
}

// propagate gives each use the effects of all that it reaches, the nearest first. Effects only grow, so it ends.
func (g *graph) propagate() {
	for ; len(g.changed) > 0; g.changed = g.changed[1:] {
		u := g.changed[0]
		n, passed := u.node, *u.effects
		if u == &n.read {
			g.addEffects(&n.write, u.effects)
		}
		callee := n.kind + " " + strings.TrimPrefix(n.name, unnameable)
		if n.kind == "" {
			callee = "dynamic SQL"
		}
		for _, by := range u.users {
			passed.through = cmp.Or(by.label, callee)
			g.addEffects(by.use, &passed)
		}
		// A computed name may be any object's. It is taken for a function that cannot be read only where a call belongs,
		// because one such function would otherwise make all dynamic SQL as costly as itself.
		passed.flags &^= sqlscan.Defines | sqlscan.Overflow | sqlscan.Pins
		computed := g.nodes[sqlscan.AnyName]
		if n.kind == "table" || n.kind == "view" {
			computed = g.nodes[sqlscan.AnyRelation]
		}
		switch {
		case n.kind == "":
		case n.kind == "function" && passed.flags&unreadable != 0:
			g.addEffects(&g.nodes[sqlscan.AnyCall].read, &passed)
		case u == &n.read:
			g.addEffects(&computed.read, &passed)
		default:
			g.addEffects(&computed.write, &passed)
		}
	}
}

// String says what the effects leave on a connection.
func (e *effects) String() string {
	if e.flags&sqlscan.Opaque == sqlscan.Opaque {
		return "may do anything"
	}
	var phrases []string
	if len(e.settings) > 0 {
		phrases = append(phrases, "sets "+strings.Join(e.settings, ", "))
	} else if e.flags&(sqlscan.Sets|sqlscan.Hides) == sqlscan.Sets {
		phrases = append(phrases, "sets built-in settings")
	}
	for _, known := range []struct {
		flags  sqlscan.Flags
		phrase string
	}{
		{sqlscan.Hides, "sets a computed name"}, {sqlscan.Locks, "uses a session lock"}, {sqlscan.Temporary, "uses a temporary object"},
		{sqlscan.Creates, "creates an object"}, {sqlscan.HoldsCursor, "holds a cursor"}, {sqlscan.Listens, "listens"},
		{sqlscan.Prepares, "prepares a statement"}, {sqlscan.Dblink, "opens a dblink connection"}, {sqlscan.KeepsState, "keeps state of its own"},
	} {
		if e.flags&known.flags != 0 {
			phrases = append(phrases, known.phrase)
		}
	}
	return strings.Join(phrases, "; ")
}
