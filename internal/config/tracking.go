package config

import "slices"

// StatefulFunctionsOf returns the global stateful_functions with the database's own.
func (c *Config) StatefulFunctionsOf(db *Database) []string {
	return slices.Concat(c.StatefulFunctions, db.StatefulFunctions)
}

func (c *Config) warnAboutTracking() {
	if c.TrackSessionState || !c.sharesBackends() {
		return
	}
	line := "track_session_state = true under [pooler]"
	if c.format == formatINI {
		line = "track_session_state = 1 under [pgbouncer]"
	}
	c.warnings = append(c.warnings, "clients share server connections with track_session_state off, "+
		"so one client's settings, role, locks and temporary tables reach others: add the line "+line)
}

// sharesBackends reports whether any pool can be in transaction or statement mode.
func (c *Config) sharesBackends() bool {
	for _, db := range c.Databases {
		if c.Pool(db, "").Mode != SessionMode {
			return true
		}
		for name := range c.Users {
			if c.Pool(db, name).Mode != SessionMode {
				return true
			}
		}
	}
	return false
}
