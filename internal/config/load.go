package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Source says where a configuration comes from: a file or a URL, overridden by POOLER_* variables.
type Source struct {
	File    string
	URL     string   // URL defaults to POOLER_URL.
	Environ []string // Environ has the form of os.Environ.

	Overrides map[string]string // Overrides holds global settings from flags, by name. They win over the variables.
}

// ErrNoSource means that neither a file nor a URL was given.
var ErrNoSource = errors.New("give a configuration file, --url or POOLER_URL")

// Load reads and validates a configuration, with its auth file.
func Load(source Source) (*Config, error) { return load(source, nil) }

// Reload reads c's source again. Settings that need a restart keep c's values, and Deferred names those that differed.
// c itself is untouched, so after an error it simply stays in use.
func (c *Config) Reload() (*Config, error) {
	source := c.source
	source.File = cmp.Or(c.ConfFile, source.File)
	return load(source, c)
}

func load(source Source, running *Config) (*Config, error) {
	c := &Config{
		Settings:     *globalScope().defaults(),
		Databases:    map[string]*Database{},
		Users:        map[string]*User{},
		Peers:        map[int]*Peer{},
		Applications: map[string]*Application{},
		source:       source,

		databasePlaces: map[string]place{},
	}
	variables := poolerVariables(source.Environ)
	if err := c.readSource(source.File, cmp.Or(source.URL, variables[urlVariable]), running); err != nil {
		return nil, err
	}
	if err := c.readVariables(variables); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(source.Overrides)) {
		if err := globalScope().set(&c.Settings, name, source.Overrides[name]); err != nil {
			return nil, err
		}
	}
	c.ConfFile = cmp.Or(c.ConfFile, source.File)
	c.resolvePeers()
	c.indexApplications()
	c.noteUnreadableFiles(running)
	if running != nil {
		c.keepFixedSettings(running)
	}
	if err := c.loadPasswords(running); err != nil {
		return nil, err
	}
	err := cmp.Or(c.validate(), c.ServerTLS.validateKeyPair(), c.checkDatabaseTLS(TLS.validateKeyPair))
	if placed, ok := errors.AsType[placedError](err); ok {
		return nil, placed
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(source.File, "URL"), err)
	}
	return c, nil
}

func (c *Config) readSource(file, url string, running *Config) error {
	switch {
	case file == "" && url == "":
		return ErrNoSource
	case strings.Contains(file, "://"):
		return errors.New("a URL goes after --url, not in place of the file")
	case file != "" && url != "":
		return fmt.Errorf("both %s and a URL (--url or %s) are given: use one of them", file, urlVariable)
	case url != "":
		if err := c.readURL(url); err != nil {
			return fmt.Errorf("URL: %w", err)
		}
		return nil
	}
	return c.readFile(file, running)
}

// readFile reads the file only once, since it may be a pipe.
func (c *Config) readFile(file string, running *Config) error {
	text, err := ReadText(file)
	if err != nil {
		return err
	}
	c.format = formatOf(file, text, running)
	c.Settings = *globalScope().defaultsIn(c.format)
	workingDir, err := os.Getwd()
	if err != nil && (c.format == formatINI || !filepath.IsAbs(file)) {
		return fmt.Errorf("finding the working directory: %w", err)
	}
	if c.format == formatTOML {
		return c.readTOML(file, text, baseDir(workingDir), running)
	}
	if err := c.readINI(file, text); err != nil {
		return err
	}
	baseDir(workingDir).resolveAll(c)
	return nil
}

func (c *Config) keepFixedSettings(running *Config) {
	for _, s := range globalScope().settings {
		if s.needsRestart && s.get(&c.Settings) != s.get(&running.Settings) {
			s.copy(&c.Settings, &running.Settings)
			c.deferred = append(c.deferred, s.name)
		}
	}
}

// validate checks the rules that involve more than one setting.
func (c *Config) validate() error {
	inheritsSockets := slices.ContainsFunc(c.source.Environ, func(entry string) bool { return strings.HasPrefix(entry, "LISTEN_FDS=") })
	if len(c.ListenAddr) == 0 && c.UnixSocketDir == "" && !inheritsSockets {
		return errors.New("nowhere to listen: listen_addr and unix_socket_dir are both empty")
	}
	// A file caught halfway through being saved is empty, and must not take every database away.
	if len(c.Databases) == 0 && !c.mayBeEmpty {
		return errors.New("no databases: add a [databases.NAME] section")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Databases)) {
		if c.UnixSocketDir != "" || !slices.ContainsFunc(c.Databases[name].Hosts, func(h Host) bool { return h.Name == "" }) {
			continue
		}
		err := fmt.Errorf("database %q needs a host, because unix_socket_dir is empty", name)
		if c.format != formatINI {
			return c.atDatabase(name, err)
		}
		c.warnings = append(c.warnings, err.Error()) // PgBouncer starts, and serves the others
	}
	c.warnAboutAuth()
	c.warnAboutTracking()
	c.warnAboutTLS()
	return cmp.Or(c.validateAuth(), c.validateTLS(), c.validateBudget(), c.validateApplications(), c.validateRouting())
}

// With returns c with one global setting changed, for the console's SET. A later Reload forgets the change.
func (c *Config) With(name, value string) (*Config, error) {
	s, err := globalScope().find(strings.ToLower(name))
	if err != nil {
		return nil, err
	}
	if s.needsRestart {
		return nil, fmt.Errorf("%s cannot change while the pooler runs: edit the file and restart", s.name)
	}
	next := *c
	next.deferred, next.warnings = nil, nil
	if err := s.set(&next.Settings, value); err != nil {
		return nil, err
	}
	if s.name == "auth_file" {
		if err := next.readAuthFile(); err != nil {
			return nil, err
		}
	}
	next.resolvePeers()
	if err := next.validate(); err != nil {
		return nil, err
	}
	return &next, nil
}
