package connstate

import (
	"maps"

	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

// What connect_query sets is the baseline: every client's default, like a startup parameter. Otherwise one client's
// RESET, or a replay, would take a role or a timeout away from the next.

// BaselineProbe returns SQL that asks what connect_query has set. Its rows go to AddProbeRow.
func (b *Backend) BaselineProbe(connectQuery string) string {
	b.probe = probe{questions: questions{listed: true, roles: true}}
	for _, setting := range sqlscan.Scan([]byte(connectQuery), sqlscan.Options{}).Settings {
		if name, ok := setting.Constant(); ok {
			b.probe.names = append(b.probe.names, name)
		}
	}
	return b.probeSQL()
}

// BaselineProbed follows the success of that SQL.
func (b *Backend) BaselineProbed() {
	values := map[string]string{}
	for _, r := range b.probe.rows {
		if r.kind == rowSet || r.kind == rowValue && r.value != "" && isCustom(r.name) {
			values[r.name] = r.value
		}
	}
	b.adoptRoles(values, settings.Values{})
	b.baseline = settings.Of(values)
	b.applied, b.accounted = b.baseline, b.reported
	b.probe = probe{}
	b.AdoptBaseline()
}

// AdoptBaseline puts the backend's baseline under the client's own settings.
func (b *Backend) AdoptBaseline() {
	c := b.client
	if b.baseline == c.baseline {
		return
	}
	own := settings.Of(maps.Collect(c.settings.Changes(c.defaults)))
	c.baseline = b.baseline
	c.defaults = c.startup.Over(b.baseline)
	c.settings = own.Over(c.defaults)
}
