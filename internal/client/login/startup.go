package login

import (
	"slices"
	"strings"

	"pooler/internal/process/logging"
	"pooler/internal/proto"
)

// cutNames shortens the names that go to the server as it will, or a suffix would get a name past its HBA rule.
func (c *Conn) cutNames() {
	s := c.Startup
	if c.Config.Databases[s.Database] == nil {
		s.Database = proto.CutName(s.Database)
	}
	if entry, ok := c.Config.Database(s.Database); ok && entry.User == "" {
		s.User = proto.CutName(s.User)
	}
}

// Settings returns the startup parameters, after ignore_startup_parameters and application_name_add_host.
func (c *Conn) Settings() []proto.Setting {
	cfg, settings := c.Config, c.Startup.Settings
	if ignored := cfg.IgnoreStartupParameters; len(ignored) > 0 {
		settings = nil
		for i, setting := range c.Startup.Settings {
			unwanted := listed(ignored, setting.Name) || i < c.Startup.FromOptions && listed(ignored, "options")
			if !unwanted || trackedByPgBouncer(setting.Name) || listed(cfg.TrackExtraParameters, setting.Name) {
				settings = append(settings, setting)
			}
		}
	}
	if cfg.ApplicationNameAddHost {
		name := "app"
		for _, setting := range settings {
			if strings.EqualFold(setting.Name, proto.ApplicationName) {
				name = setting.Value
			}
		}
		settings = append(settings, proto.Setting{Name: proto.ApplicationName, Value: name + " - " + logging.Address(c.Origin.Remote)})
	}
	return settings
}

// trackedByPgBouncer names the parameters that it never ignores.
func trackedByPgBouncer(name string) bool {
	return listed([]string{proto.ApplicationName, "client_encoding", "datestyle", "standard_conforming_strings", "timezone"}, name)
}

func listed(names []string, name string) bool {
	return slices.ContainsFunc(names, func(candidate string) bool { return strings.EqualFold(candidate, name) })
}
