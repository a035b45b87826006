package metrics

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"pooler/internal/observe/stats"
)

// snapshot is the source's rows under their labels.
type snapshot struct {
	stats.Overview
	pools   map[poolKey][]stats.Pool
	usage   map[string]*stats.Usage
	pins    map[string][]stats.Pin
	budgets map[string]stats.Budget

	held      map[poolKey]float64 // held is in seconds.
	paused    map[string]bool
	diagnoses map[diagnosisKey]stats.Severity

	applications map[applicationKey]stats.Application
	hosts        []stats.Host
	primaryReads []stats.PrimaryReads
}

func (s *snapshot) databaseLabel(name string) string {
	if s.usage[label(name)] == nil {
		return stats.AllOthers
	}
	return label(name)
}

// labeler bounds the labels that clients choose. A name keeps its label until a busier one needs it, so that series stay
// continuous.
type labeler struct {
	databases    ranking[string]
	pools        poolLabeler
	applications applicationLabeler

	// Databases without a label of their own add their growth to rest. A plain sum would fall when one is dropped.
	rest     stats.Usage
	readings map[string]stats.Usage // readings holds the last reading of each database of "*".
}

// read takes the advice from its caller, because that may wait for a server.
func (l *labeler) read(source Source, advice []stats.Advice) *snapshot {
	s := &snapshot{Overview: source.Overview(), pins: map[string][]stats.Pin{}, budgets: map[string]stats.Budget{}}
	pools, pins := source.Pools(), source.Pins() // Reading these first ensures that their databases are in Usage.
	busy := l.pools.busy(pools)
	// A pool that fails may do nothing at all, and its label is the one that an alert needs.
	for i := range advice {
		if advice[i].Severity == stats.Failing {
			busy[poolKey{label(advice[i].Database), label(advice[i].User)}] = true
		}
	}
	s.usage = l.labelUsage(source.Usage(), busy, s.MaxLabeled)
	s.hosts, s.primaryReads = source.Hosts(), source.PrimaryReads()
	s.applications = l.applications.label(source.Applications(), s.MaxLabeled)
	l.pools.label(s, pools, busy)
	labelPauses(s, source.Databases())
	l.labelDiagnoses(s, advice)
	for _, pin := range pins {
		database := s.databaseLabel(pin.Database)
		s.pins[database] = append(s.pins[database], pin)
	}
	for _, budget := range source.Budgets() {
		s.budgets[label(budget.Server)] = budget
	}
	return s
}

func (l *labeler) labelUsage(rows []stats.Usage, busyPools map[poolKey]bool, limit int) map[string]*stats.Usage {
	var names []string
	for i := range rows {
		if rows[i].Auto {
			names = append(names, label(rows[i].Database))
		}
	}
	busy := map[string]bool{}
	for key := range busyPools {
		busy[key.database] = true
	}
	l.databases.assign(names, busy, limit)
	usage, readings := map[string]*stats.Usage{}, make(map[string]stats.Usage, len(names))
	for _, row := range rows {
		if row.Auto {
			readings[row.Database] = row
		}
		if !row.Auto || l.databases.labeled[label(row.Database)] {
			usage[label(row.Database)] = &row
			continue
		}
		// Counts that fall mean that it has been dropped and made again.
		if last := l.readings[row.Database]; last.Logins <= row.Logins && last.Received <= row.Received && last.Sent <= row.Sent {
			row.Subtract(&last)
		}
		l.rest.Add(&row)
	}
	l.readings = readings
	if len(names) > limit || l.rest != (stats.Usage{}) {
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
