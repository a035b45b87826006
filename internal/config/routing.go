package config

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// ReadRouting says which reads may run on a standby.
type ReadRouting int

// The values of read_routing.
const (
	RoutingOff ReadRouting = iota
	RoutingDeclared
	RoutingAuto
)

func (r ReadRouting) String() string { return [...]string{"off", "declared", "auto"}[r] }

// ReadConsistency says what a read on a standby is sure to see.
type ReadConsistency int

// The values of read_consistency.
const (
	StrongReads ReadConsistency = iota
	SessionReads
	EventualReads
)

func (c ReadConsistency) String() string { return [...]string{"strong", "session", "eventual"}[c] }

// Reads is a database's settings for reads on standbys.
type Reads struct {
	Routing     ReadRouting
	Consistency ReadConsistency
	MaxLag      time.Duration
	Wait        time.Duration
}

func readRouting() kind[ReadRouting] { return oneOf(RoutingOff, RoutingDeclared, RoutingAuto) }

func readConsistency() kind[ReadConsistency] { return oneOf(StrongReads, SessionReads, EventualReads) }

func routingSettings() []setting[Database] {
	return []setting[Database]{
		declare("read_routing", readRouting(), "off", func(d *Database) *ReadRouting { return &d.Reads.Routing },
			"Which reads [run on standbys](../guides/standbys.md): those of read-only transactions, or also all others that are safe."),
		declare("read_consistency", readConsistency(), "strong", func(d *Database) *ReadConsistency { return &d.Reads.Consistency },
			"Such a read sees every commit, its own client's commits, or those from before `max_replica_lag`."),
		declare("max_replica_lag", duration(), "5", func(d *Database) *time.Duration { return &d.Reads.MaxLag },
			"A standby that is further behind gets no reads."),
		declare("replica_wait", duration(), "0.005", func(d *Database) *time.Duration { return &d.Reads.Wait },
			"How long a read waits for a standby to catch up, before it runs on the primary."),
	}
}

// ChosenBy applies a client's own settings, of which "" is unset. A value that is not valid gives the safest, and an error.
func (r Reads) ChosenBy(routing, consistency string) (_ Reads, err error) {
	if routing != "" {
		if r.Routing, err = readRouting().parse(routing); err != nil {
			return r, fmt.Errorf("pooler.read_routing: %w", err)
		}
	}
	if consistency != "" {
		if r.Consistency, err = readConsistency().parse(consistency); err != nil {
			return r, fmt.Errorf("pooler.read_consistency: %w", err)
		}
	}
	return r, nil
}

func (c *Config) validateRouting() error {
	for _, name := range slices.Sorted(maps.Keys(c.Databases)) {
		switch db := c.Databases[name]; {
		case db.Reads.Routing == RoutingOff:
		case db.TargetSession != Primary && db.TargetSession != ReadWrite:
			return c.atDatabase(name, fmt.Errorf("database %q has read_routing, which needs target_session_attrs = primary, so that writes find the primary", name))
		case !c.TrackSessionState:
			return c.atDatabase(name, fmt.Errorf("database %q has read_routing, which needs track_session_state, so that a client's settings reach the standbys", name))
		case c.Pool(db, "").Mode == SessionMode:
			c.warnings = append(c.warnings, fmt.Sprintf("database %q has read_routing, but clients in session mode stay on the primary", name))
		}
	}
	return nil
}
