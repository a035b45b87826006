package metrics

import (
	"time"

	"pooler/internal/observe/stats"
)

type poolKey struct{ database, user string }

func keyOf(p *stats.Pool) poolKey { return poolKey{label(p.Database), label(p.User)} }

// poolLabeler bounds the series of pools.
type poolLabeler struct {
	ranking ranking[poolKey]
	// readings has each pool's backend time at the last scrape.
	readings map[poolKey]time.Duration
	// held has the seconds under each label. A pool adds its growth, since a plain sum would fall when it leaves a label.
	held map[poolKey]float64
}

// busy lists the pools that have used or wanted a backend since the last scrape.
func (l *poolLabeler) busy(pools []stats.Pool) map[poolKey]bool {
	busy := map[poolKey]bool{}
	for i := range pools {
		p := &pools[i]
		if p.ClientsWaiting+p.ServersActive > 0 || p.HeldTime != l.readings[keyOf(p)] {
			busy[keyOf(p)] = true
		}
	}
	return busy
}

// label fills in the snapshot's pools. Its databases have their labels already.
func (l *poolLabeler) label(s *snapshot, pools []stats.Pool, busy map[poolKey]bool) {
	var keys []poolKey
	for i := range pools {
		if s.databaseLabel(pools[i].Database) != stats.AllOthers {
			keys = append(keys, keyOf(&pools[i]))
		}
	}
	l.ranking.assign(keys, busy, s.MaxLabeled)
	s.pools, s.held = map[poolKey][]stats.Pool{}, map[poolKey]float64{}
	readings := make(map[poolKey]time.Duration, len(pools))
	for _, p := range pools {
		key := l.labelOf(s, p.Database, p.User)
		if s.pools[key] == nil {
			s.held[key] = l.held[key]
		}
		s.pools[key] = append(s.pools[key], p)
		growth := p.HeldTime
		// A time that falls means that the pool has been dropped and made again.
		if last := l.readings[keyOf(&p)]; last <= growth {
			growth -= last
		}
		s.held[key] += growth.Seconds()
		readings[keyOf(&p)] = p.HeldTime
	}
	l.readings, l.held = readings, s.held
}

func (l *poolLabeler) labelOf(s *snapshot, database, user string) poolKey {
	key := poolKey{s.databaseLabel(database), label(user)}
	if !l.ranking.labeled[key] {
		key.user = stats.AllOthers
	}
	return key
}
