package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const mainSection = "pgbouncer"

// systemDefault is how PgBouncer's sample file spells a CA file that is not set.
const systemDefault = "<system default>"

// An iniReader applies the lines of a pgbouncer.ini to a Config.
type iniReader struct {
	config       *Config
	global       scope[Settings]
	databases    scope[Database]
	users        scope[User]
	peers        scope[Peer]
	applications scope[Application]

	section string
	// application is the entry of a section that is named as in TOML, or nil.
	application *Application
	hasMain     bool
}

// readINI takes the text of the main file, and reads the files that it includes.
func (c *Config) readINI(file, text string) error {
	return c.readINIWith(func(name string) (string, error) {
		if name == file {
			return text, nil
		}
		return ReadText(name)
	}, file)
}

func (c *Config) readINIWith(readText func(string) (string, error), file string) error {
	r := &iniReader{config: c, global: globalScope(), databases: databaseScope(), users: userScope(), peers: peerScope()}
	r.applications = applicationScope()
	r.applications.section = "[applications]"
	r.global.section, r.databases.section, r.users.section, r.peers.section = "[pgbouncer]", "[databases]", "[users]", "[peers]"
	scanner := iniScanner{readText: readText, handle: r.read}
	if err := scanner.scanFile(file); err != nil {
		return err
	}
	if !r.hasMain {
		return fmt.Errorf("%s: there is no [%s] section", file, mainSection)
	}
	c.mayBeEmpty = true
	return nil
}

func (r *iniReader) read(line iniLine) error {
	if line.isHeader {
		return r.enter(line)
	}
	if a := r.application; a != nil {
		if err := r.applications.set(a, strings.ToLower(line.key), line.value); err != nil {
			return err
		}
		return r.config.addApplication(a.Pattern, a)
	}
	// In the other sections, this may be an entry's name.
	if strings.EqualFold(line.key, includeKey) && (r.section == "" || r.section == mainSection) {
		return errors.New("in an .ini file, write %include FILE")
	}
	switch r.section {
	case mainSection:
		s, err := r.global.find(strings.ToLower(line.key))
		if err != nil {
			return err
		}
		if line.value == systemDefault && strings.HasSuffix(s.name, "_ca_file") {
			line.value = ""
		}
		return s.set(&r.config.Settings, r.warnIfChanged(line, s.name, line.value, globalNumber(s.typeName, s.name, line.value)))
	case "databases":
		return readPairs(r, line, r.databases, func(name string, db *Database) error {
			if db.Password != "" && db.User == "" {
				r.warn(line, "the password of database %q is not used, because it has no user", name)
				db.Password = ""
			}
			r.config.databasePlaces[name] = place{fileAndLine: line.place}
			return r.config.addDatabase(name, db)
		})
	case "users":
		return readPairs(r, line, r.users, r.config.addUser)
	case "peers":
		return readPairs(r, line, r.peers, r.config.addPeer)
	case "applications":
		return readPairs(r, line, r.applications, r.config.addApplication)
	}
	return errors.New("a setting comes before any section: put [pgbouncer], [databases], [users] or [peers] above it")
}

func (r *iniReader) enter(line iniLine) error {
	r.section, r.application = strings.ToLower(line.key), nil
	known := []string{mainSection, "databases", "users", "peers", "applications"}
	switch {
	case strings.HasPrefix(r.section, "applications."):
		_, pattern, _ := strings.Cut(line.key, ".")
		r.application = r.applications.defaults()
		return r.config.addApplication(strings.Trim(pattern, `"'`), r.application)
	case r.section == "pooler":
		return errors.New("in an .ini file, the [pooler] section is called [pgbouncer]")
	case !slices.Contains(known, r.section):
		return unknownSection(line.key, known)
	case r.section == mainSection:
		r.resetSettings(line)
		r.hasMain = true
	}
	return nil
}

// resetSettings does what PgBouncer does at each [pgbouncer] header: every setting that has a default returns to it.
// Merging the sections would activate lines, such as auth_type = trust, that have had no effect for years.
func (r *iniReader) resetSettings(line iniLine) {
	defaults := r.global.defaultsIn(formatINI)
	var reset []string
	for _, s := range r.global.settings {
		if !s.isNullable && s.name != "verbose" && s.get(&r.config.Settings) != s.get(defaults) {
			s.copy(&r.config.Settings, defaults)
			reset = append(reset, s.name)
		}
	}
	if len(reset) > 0 {
		r.warn(line, "as in PgBouncer, a repeated [pgbouncer] header puts these back to their defaults: %s", strings.Join(reset, ", "))
	}
}

// readPairs reads one entry. As in PgBouncer, it replaces an earlier one of the same name.
func readPairs[T any](r *iniReader, line iniLine, sc scope[T], add func(name string, entry *T) error) error {
	pairs, err := parsePairs(line.value)
	if err != nil {
		if slices.Contains(r.global.names(), strings.ToLower(line.key)) {
			return fmt.Errorf("%s belongs in [%s], not in %s", line.key, mainSection, sc.section)
		}
		return fmt.Errorf("%q: %w", line.key, err)
	}
	entry := sc.defaults()
	for i, p := range pairs {
		if p.key == "reserve_pool" { // This was its name before PgBouncer 1.24.
			p.key = "reserve_pool_size"
		}
		s, err := sc.find(p.key)
		if err != nil && i > 0 && pairs[i-1].key == "password" {
			return fmt.Errorf("%q: the item after password is not a known setting; a password with a space needs single quotes", line.key)
		} else if err != nil {
			return err
		}
		if err := s.set(entry, r.warnIfChanged(line, s.name, p.value, entryNumber(s.typeName, s.name, p.value))); err != nil {
			return err
		}
	}
	return add(line.key, entry)
}

// warnIfChanged returns meant, with a warning if that is not what was written.
func (r *iniReader) warnIfChanged(line iniLine, name, written, meant string) string {
	if meant != written {
		r.warn(line, "%s: %q is read as %s", name, written, meant)
	}
	return meant
}

func (r *iniReader) warn(line iniLine, format string, args ...any) {
	r.config.parseWarnings = append(r.config.parseWarnings, line.place+": "+fmt.Sprintf(format, args...))
}

// PgBouncer reads numbers with C's library, which takes more than our settings do.
// These functions spell such a number our way, and leave any other text as it is.

// globalNumber follows strtol and strtod: 010 is 8, any number but 0 is true, a negative limit is none, and a time may be 1e3.
func globalNumber(typeName, name, text string) string {
	if strings.ContainsAny(text, "_oO") { // Go accepts 1_000 and 0o7, but C does not.
		return text
	}
	n, err := strconv.ParseInt(text, 0, 64)
	switch typeName {
	case boolean().name:
		if err == nil {
			return boolean().format(n != 0)
		}
	case count().name, milliseconds().name:
		if err == nil && n <= math.MaxUint32 && name != "max_pinned_connections" {
			return strconv.FormatInt(min(max(n, 0), math.MaxInt32), 10)
		}
	case duration().name:
		if seconds, err := strconv.ParseFloat(text, 64); err == nil && strings.ContainsAny(text, "+eE") {
			return strconv.FormatFloat(seconds, 'f', -1, 64)
		}
	}
	return text
}

var punctuatedNumber = regexp.MustCompile(`^(-?[0-9]+)[,;]?$`)

// entryNumber follows atoi as far as files rely on it: a comma or semicolon may follow, and a negative limit is unset.
func entryNumber(typeName, name, text string) string {
	match := punctuatedNumber.FindStringSubmatch(text)
	switch {
	case match == nil || typeName != count().name && typeName != duration().name && typeName != ports().name:
		return text
	case match[1][0] != '-' || typeName != count().name:
		return match[1]
	case strings.HasSuffix(name, "pool_size") || name == "max_pinned_connections":
		return "-1"
	}
	return "0"
}
