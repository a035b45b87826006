package proxy

import (
	"slices"
	"strings"

	"pooler/internal/proto"
)

// cutNames shortens the names that go to the server as it will, or a suffix would get a name past its HBA rule.
func (a *arrival) cutNames() {
	s := a.startup
	if a.config.Databases[s.Database] == nil {
		s.Database = proto.CutName(s.Database)
	}
	if entry, ok := a.config.Database(s.Database); ok && entry.User == "" {
		s.User = proto.CutName(s.User)
	}
}

// startupSettings applies ignore_startup_parameters and application_name_add_host.
func (a *arrival) startupSettings() []proto.Setting {
	cfg, settings := a.config, a.startup.Settings
	if ignored := cfg.IgnoreStartupParameters; len(ignored) > 0 {
		settings = nil
		for i, setting := range a.startup.Settings {
			unwanted := listed(ignored, setting.Name) || i < a.startup.FromOptions && listed(ignored, "options")
			if !unwanted || trackedByPgBouncer(setting.Name) || listed(cfg.TrackExtraParameters, setting.Name) {
				settings = append(settings, setting)
			}
		}
	}
	if cfg.ApplicationNameAddHost {
		name := "app"
		for _, setting := range settings {
			if strings.EqualFold(setting.Name, applicationName) {
				name = setting.Value
			}
		}
		settings = append(settings, proto.Setting{Name: applicationName, Value: name + " - " + addressOf(a.origin.remote)})
	}
	return settings
}

// trackedByPgBouncer names the parameters that it never ignores.
func trackedByPgBouncer(name string) bool {
	return listed([]string{applicationName, "client_encoding", "datestyle", "standard_conforming_strings", "timezone"}, name)
}

func listed(names []string, name string) bool {
	return slices.ContainsFunc(names, func(candidate string) bool { return strings.EqualFold(candidate, name) })
}
