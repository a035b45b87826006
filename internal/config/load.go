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

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Source says where a configuration comes from: a file or a URL, overridden by POOLER_* variables.
type Source struct {
	File    string
	URL     string   // when empty, POOLER_URL
	Environ []string // as from os.Environ
}

// ErrNoSource means that neither a file nor a URL was given.
var ErrNoSource = errors.New("give a configuration file, --url or POOLER_URL")

// Load reads and validates a configuration, with its auth file.
func Load(source Source) (*Config, error) { return load(source, nil) }

// Reload reads c's source again. Settings that need a restart keep c's values, and Deferred names those that differed.
// c itself is untouched, so after an error it simply stays in use.
func (c *Config) Reload() (*Config, error) { return load(c.source, c) }

func load(source Source, running *Config) (*Config, error) {
	c := &Config{
		Settings:  *globalScope().defaults(),
		Databases: map[string]*Database{},
		Users:     map[string]*User{},
		Passwords: map[string]string{},
		source:    source,
	}
	variables := poolerVariables(source.Environ)
	if err := c.readSource(source.File, cmp.Or(source.URL, variables[urlVariable])); err != nil {
		return nil, err
	}
	if err := c.readVariables(variables); err != nil {
		return nil, err
	}
	if running != nil {
		c.keepFixedSettings(running)
	}
	if err := c.readAuthFile(); err != nil {
		return nil, err
	}
	if err := c.validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(source.File, "URL"), err)
	}
	return c, nil
}

func (c *Config) readSource(file, url string) error {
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
	case strings.EqualFold(filepath.Ext(file), ".ini"):
		return fmt.Errorf("%s: PgBouncer's .ini format is not supported: write the same settings as TOML (see docs/configuration.md)", file)
	}
	if err := c.readTOML(file); err != nil {
		return err
	}
	return c.anchorPaths(file)
}

// anchorPaths makes a file mean the same whichever directory the pooler starts in.
func (c *Config) anchorPaths(file string) error {
	dir, err := filepath.Abs(filepath.Dir(file))
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	anchor := func(path *string) {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	for _, path := range []*string{&c.AuthFile, &c.AuthHBAFile, &c.AuthIdentFile} {
		anchor(path)
	}
	for _, side := range []*TLS{&c.ClientTLS, &c.ServerTLS} {
		anchor(&side.KeyFile)
		anchor(&side.CertFile)
		if side.CAFile != SystemRoots {
			anchor(&side.CAFile)
		}
	}
	for _, db := range c.Databases {
		db.Secret.anchor(anchor)
	}
	for _, user := range c.Users {
		user.Secret.anchor(anchor)
	}
	if !strings.HasPrefix(c.UnixSocketDir, "@") {
		anchor(&c.UnixSocketDir)
	}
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

// validate checks what no single line shows.
func (c *Config) validate() error {
	if len(c.ListenAddr) == 0 && c.UnixSocketDir == "" {
		return errors.New("nowhere to listen: listen_addr and unix_socket_dir are both empty")
	}
	// A file caught halfway through being saved is empty, and must not take every database away.
	if len(c.Databases) == 0 {
		return errors.New("no databases: add a [databases.NAME] section")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Databases)) {
		if c.Databases[name].Host == "" && c.UnixSocketDir == "" {
			return fmt.Errorf("database %q needs a host, because unix_socket_dir is empty", name)
		}
	}
	c.warnAboutAuth()
	if server := c.ServerTLS; server.CAFile != "" && server.Mode < SSLRequire {
		c.warnings = append(c.warnings, fmt.Sprintf("server_tls_ca_file is not used, because server_tls_sslmode is %v: choose verify-full", server.Mode))
	}
	return cmp.Or(c.validateAuth(), c.validateTLS())
}

// ReadText reads a file as UTF-8, or as what its byte order mark says.
func ReadText(file string) (string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	return text, nil
}
