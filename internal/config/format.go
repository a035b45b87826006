package config

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/BurntSushi/toml"
)

// A format decides how a file is read, and which defaults apply.
type format int

const (
	formatTOML format = iota // formatTOML also gives a URL its defaults.
	formatINI
)

// iniLines matches what every pgbouncer.ini has, and no TOML file of ours: the main section, or a file that may hold it.
var iniLines = regexp.MustCompile(`(?i)(^|[\r\n])[ \t]*(\[[ \t]*pgbouncer[ \t]*\]|%include[ \t])`)

// formatOf goes by the file's extension. PgBouncer takes any name, so under another one the text decides.
func formatOf(file, text string, running *Config) format {
	switch strings.ToLower(filepath.Ext(file)) {
	case ".ini":
		return formatINI
	case ".toml":
		return formatTOML
	}
	// An .ini that is caught halfway through being saved may be valid TOML that has no databases.
	if running != nil && running.source.File == file {
		return running.format
	}
	// Such a line may also stand inside a string of several lines.
	var sections map[string]any
	_, err := toml.Decode(text, &sections)
	if err == nil && sections["pooler"] != nil || !iniLines.MatchString(text) {
		return formatTOML
	}
	return formatINI
}
