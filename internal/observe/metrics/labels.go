package metrics

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"pooler/internal/observe/stats"
)

type poolKey struct{ database, user string }

// snapshot is the source's rows under their labels.
type snapshot struct {
	stats.Overview
	pools   map[poolKey][]stats.Pool
	usage   map[string]*stats.Usage
	pins    map[string][]stats.Pin
	budgets map[string]stats.Budget

	applications map[applicationKey]stats.Application
	hosts        []stats.Host
	primaryReads []stats.PrimaryReads
}

// labeler bounds the labels that clients choose. A name keeps its label while it exists, so that series stay continuous.
type labeler struct {
	databases    map[string]bool
	pools        map[poolKey]bool
	applications applicationLabeler

	// Databases without a label of their own add their growth to rest. A plain sum would fall when one is dropped.
	rest      stats.Usage
	unlabeled map[string]stats.Usage // unlabeled holds the last reading of each such database.
}

func (l *labeler) read(source Source) *snapshot {
	s := &snapshot{Overview: source.Overview(), pins: map[string][]stats.Pin{}, budgets: map[string]stats.Budget{}}
	pools, pins := source.Pools(), source.Pins() // Reading these first ensures that their databases are in Usage.
	s.usage = l.labelUsage(source.Usage(), s.MaxLabeled)
	s.hosts, s.primaryReads = source.Hosts(), source.PrimaryReads()
	s.applications = l.applications.label(source.Applications(), s.MaxLabeled)
	databaseLabel := func(name string) string {
		if s.usage[label(name)] == nil {
			return stats.AllOthers
		}
		return label(name)
	}
	var keys []poolKey
	for _, p := range pools {
		if database := databaseLabel(p.Database); database != stats.AllOthers {
			keys = append(keys, poolKey{database, label(p.User)})
		}
	}
	l.pools = assignLabels(l.pools, keys, s.MaxLabeled)
	s.pools = map[poolKey][]stats.Pool{}
	for _, p := range pools {
		key := poolKey{databaseLabel(p.Database), label(p.User)}
		if !l.pools[key] {
			key.user = stats.AllOthers
		}
		s.pools[key] = append(s.pools[key], p)
	}
	for _, pin := range pins {
		database := databaseLabel(pin.Database)
		s.pins[database] = append(s.pins[database], pin)
	}
	for _, budget := range source.Budgets() {
		s.budgets[label(budget.Server)] = budget
	}
	return s
}

func (l *labeler) labelUsage(rows []stats.Usage, limit int) map[string]*stats.Usage {
	var names []string
	for i := range rows {
		if rows[i].Auto {
			names = append(names, rows[i].Database)
		}
	}
	l.databases = assignLabels(l.databases, names, limit)
	usage, unlabeled := map[string]*stats.Usage{}, map[string]stats.Usage{}
	for _, row := range rows {
		if !row.Auto || l.databases[row.Database] {
			usage[label(row.Database)] = &row
			continue
		}
		unlabeled[row.Database] = row
		// Counts that fall mean that it has been dropped and made again.
		if last := l.unlabeled[row.Database]; last.Logins <= row.Logins && last.Received <= row.Received && last.Sent <= row.Sent {
			row.Subtract(&last)
		}
		l.rest.Add(&row)
	}
	l.unlabeled = unlabeled
	if len(unlabeled) > 0 || l.rest != (stats.Usage{}) {
		usage[stats.AllOthers] = new(l.rest)
	}
	return usage
}

// assignLabels returns up to limit of the keys, preferring those that had a label before.
func assignLabels[Key comparable](before map[Key]bool, keys []Key, limit int) map[Key]bool {
	labeled := map[Key]bool{}
	for _, had := range []bool{true, false} {
		for _, key := range keys {
			if before[key] == had && len(labeled) < limit {
				labeled[key] = true
			}
		}
	}
	return labeled
}

// label quotes a name that is not UTF-8. Two equal label sets would fail the whole scrape, so it
// replaces no bytes, and also quotes a name that could pass for a quoted one or for all the others.
func label(name string) string {
	if utf8.ValidString(name) && !strings.HasPrefix(name, `"`) && name != stats.AllOthers {
		return name
	}
	return strconv.Quote(name)
}
