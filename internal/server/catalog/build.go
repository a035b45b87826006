package catalog

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/sql/sqlscan"
)

const anyUse = "any use"

// snapshot keeps only the names that do something, and follows previous in its versions and counts.
func (g *graph) snapshot(previous *Snapshot) *Snapshot {
	slices.Sort(g.known)
	s := &Snapshot{
		Version: previous.Version, Epoch: previous.Epoch, Settings: slices.Sorted(maps.Keys(g.customSettings)), DblinkSchema: g.dblinkSchema,
		objects: map[string]*sqlscan.Object{}, known: slices.Clone(slices.Compact(g.known)), notCalls: g.notCalls,
	}
	s.defined, s.routing, s.ReadAt = g.defined, g.routing(), pool.Now()
	g.addStandIns()
	for _, n := range g.nodes {
		if n.write.effects == nil {
			continue
		}
		old := cmp.Or(previous.objects[n.name], &sqlscan.Object{})
		o := &sqlscan.Object{Name: n.name, Read: reachOf(n.read.effects, old.Read), Write: reachOf(n.write.effects, old.Write)}
		s.addFindings(n, o)
		if n.name == "" || n.kind == "operator" {
			s.unnamed = append(s.unnamed, o)
			s.objects[o.Name] = o
		} else {
			s.add(o)
		}
		if !grew(old.Read, o.Read) && !grew(old.Write, o.Write) {
			continue
		}
		s.Version = previous.Version + 1
		// Every call of a function that the previous snapshot lacked has been checked, so that has left nothing unseen.
		isNewFunction := n.kind == "function" && !has(previous.known, maphash.String(g.notCalls.seed, n.name)) &&
			!has(*g.notCalls.hashes.Load(), maphash.String(g.notCalls.seed, n.name))
		if previous.known != nil && n.kind != "" && !isNewFunction {
			s.Epoch = previous.Epoch + 1
		}
	}
	slices.SortFunc(s.findings, func(a, b finding) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.UsedBy, b.UsedBy)) })
	return s
}

// addStandIns gives effects to the names that stand for what a scan cannot match.
func (g *graph) addStandIns() {
	everyText, nonASCII := g.node("", ""), g.node(sqlscan.NonASCIIName, "")
	for _, n := range g.nodes {
		var standIn *node
		switch {
		case n.write.effects == nil || n.kind == "":
			continue
		case n.kind == "operator" && slices.Contains(strings.Fields("= <> < > <= >= ~ !~ ~~ !~~ ~~* !~~*"), n.name):
			// IN, BETWEEN, LIKE, ORDER BY and others use these without their symbols.
			standIn = everyText
		case strings.ContainsFunc(n.name, func(r rune) bool { return r >= utf8.RuneSelf }):
			standIn = nonASCII
		default:
			continue
		}
		if n.read.effects != nil {
			g.addEffects(&standIn.read, n.read.effects)
		}
		g.addEffects(&standIn.write, n.write.effects)
	}
}

func reachOf(e *effects, old sqlscan.Reach) sqlscan.Reach {
	if e == nil {
		return sqlscan.Reach{}
	}
	reach := sqlscan.Reach{Flags: e.flags, Asks: cmp.Or(old.Asks, new(atomic.Uint64)), HasPinned: cmp.Or(old.HasPinned, new(atomic.Bool))}
	if e.flags&unreadable != 0 {
		reach.Function = e.function
	}
	for _, name := range e.settings {
		reach.Settings = append(reach.Settings, sqlscan.Setting{Name: []sqlscan.Part{{Text: name}}})
	}
	return reach
}

// grew reports whether a name may now leave something that it did not before.
func grew(old, now sqlscan.Reach) bool {
	return now.Flags&^old.Flags&leavesState != 0 || slices.ContainsFunc(now.Settings, func(setting sqlscan.Setting) bool {
		return !slices.ContainsFunc(old.Settings, func(other sqlscan.Setting) bool { return other.Name[0] == setting.Name[0] })
	})
}

// addFindings lists a real object's reads and, if they do more, its writes.
func (s *Snapshot) addFindings(n *node, o *sqlscan.Object) {
	add := func(e *effects, usedBy string, reach sqlscan.Reach) {
		s.findings = append(s.findings, finding{
			stats.Stateful{Kind: n.kind, Name: strings.TrimPrefix(n.name, unnameable), UsedBy: usedBy, Effect: e.String(), Through: e.through}, reach.Asks,
		})
	}
	if n.kind == "" {
		return
	}
	if o.Read.Flags&leavesState != 0 {
		add(n.read.effects, anyUse, o.Read)
	}
	switch {
	case !grew(o.Read, o.Write):
		o.Write.Asks = cmp.Or(o.Read.Asks, o.Write.Asks)
	case o.Write.Asks == o.Read.Asks:
		o.Write.Asks = new(atomic.Uint64)
		fallthrough
	default:
		add(n.write.effects, "writes", o.Write)
	}
}
