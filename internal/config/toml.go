package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
)

// A tomlReader applies a TOML file, and those that it includes, to a Config.
type tomlReader struct {
	config       *Config
	global       scope[Settings]
	databases    scope[Database]
	users        scope[User]
	peers        scope[Peer]
	applications scope[Application]

	workingDir  baseDir
	runningDirs []string // runningDirs has the directories from which the running configuration included files.

	defined map[definition]place
	open    []fileID // open is the chain of includes being read.
	seen    map[fileID]bool
	size    int
}

// A definition is an entry or a global setting, which only one file may have.
type definition struct{ kind, name string }

// readTOML takes the text of the main file, and reads the files that it includes. running is nil at the start.
func (c *Config) readTOML(file, text string, workingDir baseDir, running *Config) error {
	r := &tomlReader{
		config: c, global: globalScope(), databases: databaseScope(), users: userScope(), peers: peerScope(), applications: applicationScope(),
		workingDir: workingDir, defined: map[definition]place{}, seen: map[fileID]bool{},
	}
	if running != nil {
		r.runningDirs = running.includedDirs
	}
	var id fileID
	if info, err := os.Stat(file); err == nil {
		id = idOf(info)
	}
	return r.readFile(&tomlFile{file, text}, id)
}

func (r *tomlReader) readFile(file *tomlFile, id fileID) error {
	sections, err := file.parse()
	if err != nil {
		return err
	}
	r.seen[id] = true
	r.open = append(r.open, id)
	defer func() { r.open = r.open[:len(r.open)-1] }()
	dir := filepath.Dir(file.name)
	r.workingDir.resolve(&dir)
	for _, section := range sections {
		if err := r.readSection(section, baseDir(dir)); err != nil {
			return err
		}
	}
	return nil
}

func (r *tomlReader) readSection(section node, dir baseDir) error {
	c := r.config
	switch section.key {
	case includeKey:
		return r.readIncludes(section)
	case "pooler":
		return r.readGlobals(section, dir)
	case "peers":
		return readEntries(section, r.peers, func(n node, peer *Peer) error {
			if err := c.addPeer(n.key, peer); err != nil {
				return err
			}
			return r.define(n, "peer", strconv.Itoa(peer.ID))
		})
	case "databases":
		c.mayBeEmpty = true
		return readEntries(section, r.databases, func(n node, db *Database) error {
			dir.resolveDatabase(db)
			c.databasePlaces[n.key] = n.place()
			return cmp.Or(r.define(n, "database", n.key), c.addDatabase(n.key, db))
		})
	case "users":
		return readEntries(section, r.users, func(n node, user *User) error {
			dir.resolveUser(user)
			return cmp.Or(r.define(n, "user", n.key), c.addUser(n.key, user))
		})
	case "applications":
		return readEntries(section, r.applications, func(n node, a *Application) error {
			return cmp.Or(r.define(n, "application", n.key), c.addApplication(n.key, a))
		})
	case "pgbouncer":
		return section.fail(errors.New("in TOML, the [pgbouncer] section is called [pooler]"))
	}
	if section.isTable() {
		return section.fail(unknownSection(section.key, []string{"pooler", "databases", "users", "peers", "applications"}))
	}
	if sections := sectionsOf(section.key); sections != "" {
		return section.fail(fmt.Errorf("%s belongs in %s", section.key, sections))
	}
	return section.fail(fmt.Errorf("unknown setting %q above the first section%s", section.key, didYouMean(closest(section.key, []string{includeKey}))))
}

func (r *tomlReader) readGlobals(section node, dir baseDir) error {
	if err := readSettings(section, r.global, &r.config.Settings); err != nil {
		return err
	}
	dir.resolveSettings(&r.config.Settings) // The paths from other files are absolute by now.
	for _, n := range section.children {
		if err := r.define(n, "setting", n.key); err != nil {
			return n.fail(err)
		}
	}
	return nil
}

// define refuses a second definition, so that the order of the files never matters.
func (r *tomlReader) define(n node, kind, name string) error {
	if first, ok := r.defined[definition{kind, name}]; ok {
		return fmt.Errorf("%s %q is already defined at %s", kind, name, first)
	}
	r.defined[definition{kind, name}] = n.place()
	return nil
}

func readEntries[T any](section node, sc scope[T], add func(n node, entry *T) error) error {
	if !section.isTable() {
		return section.notASection(sc.section)
	}
	for _, n := range section.children {
		entry := sc.defaults()
		if err := readSettings(n, sc, entry); err != nil {
			return err
		}
		if err := add(n, entry); err != nil {
			return n.fail(err)
		}
	}
	return nil
}

func readSettings[T any](section node, sc scope[T], target *T) error {
	if !section.isTable() {
		return section.notASection(sc.section)
	}
	for _, n := range section.children {
		if n.isTable() {
			return n.fail(fmt.Errorf("%s cannot hold the section %q; a name with a dot in it needs quotes", sc.section, n.key))
		}
		if n.key == includeKey {
			return n.fail(errMisplacedInclude)
		}
		s, err := sc.find(n.key)
		if err != nil {
			return n.fail(err)
		}
		text, err := valueText(n.value, s.wantsText(), s.fromArray)
		if err != nil {
			return n.fail(fmt.Errorf("%s: %w", n.key, err))
		}
		if err := s.set(target, text); err != nil {
			return n.fail(err)
		}
	}
	return nil
}

// valueText spells a TOML value as the text that settings are set from.
func valueText(value any, wantsText bool, fromArray func([]any) (string, error)) (string, error) {
	if text, ok := value.(string); ok {
		return text, nil
	}
	if items, ok := value.([]any); ok && fromArray != nil {
		return fromArray(items)
	}
	// A number has lost its spelling by now: the password 1_000 would become 1000.
	if wantsText {
		return "", errors.New("write the value as a string, in quotes")
	}
	switch value := value.(type) {
	case int64, bool:
		return fmt.Sprint(value), nil
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	}
	return "", errors.New("write one number, string or boolean")
}

func listText(items []any) (string, error) {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i], _ = item.(string)
		if texts[i] == "" || strings.ContainsFunc(texts[i], separatesItems) {
			return "", fmt.Errorf("item %d must be one name in quotes, with no comma or space in it", i+1)
		}
	}
	return strings.Join(texts, ","), nil
}

// syntaxError rewords the decoder's error, which quotes the offending text and so may show a password.
func syntaxError(file, text string, err error) error {
	syntax, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		return fmt.Errorf("%s: %w", file, err)
	}
	lines := strings.Split(text, "\n")
	number := min(max(syntax.Position.Line, 1), len(lines))
	cause := syntax.Message
	line := strings.TrimSuffix(lines[number-1], "\r")
	near := strings.ToLower(syntax.LastKey + line)
	switch {
	case strings.Contains(line, "\r"):
		cause = "a line ends in a bare carriage return: save the file with LF or CRLF line endings"
	case strings.ContainsRune(line, noBreakSpace):
		cause = "invalid TOML; " + retypeSpace
	case strings.HasPrefix(line, "```"):
		cause = "remove the ``` lines, which belong to the page that this was copied from"
	case strings.HasPrefix(strings.TrimSpace(line), "%include"):
		cause = `in TOML, write include = ["FILE"] at the top of the file`
	case strings.Contains(near, "passw"), strings.Contains(near, "ldap"):
		cause = "invalid TOML at a password: set it once, in straight quotes ('single' ones keep a backslash)"
	case strings.HasPrefix(cause, "expected value"), strings.Contains(cause, "leading zero"), strings.HasPrefix(cause, "Invalid"),
		strings.HasPrefix(cause, "expected a top-level item to end"):
		cause += ` (anything but a plain number or boolean needs straight quotes: "text", "500ms", "0770")`
	}
	return fmt.Errorf("%s:%d: %s", file, number, cause)
}
