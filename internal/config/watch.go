package config

import (
	"fmt"
	"slices"
	"strings"

	"pooler/internal/process/filewatch"
)

// WatchFiles says which files are read again when they change.
type WatchFiles int

// The values of watch_files.
const (
	WatchAll WatchFiles = iota
	WatchAuthFile
	WatchNone
)

func (w WatchFiles) String() string { return [...]string{"all", "auth_file", "none"}[w] }

// Files has the version of the auth file that Passwords came from.
func (c *Config) Files() filewatch.Versions { return c.authFileVersion }

// RereadAuthFile returns c with the users that the auth file has now. Losing them all takes a reload.
func (c *Config) RereadAuthFile() (*Config, error) {
	next := c.Found(c.AuthFile)
	if err := next.readAuthFile(); err != nil {
		return nil, err
	}
	if len(next.Passwords) <= len(c.urlPasswords) && len(c.Passwords) > len(next.Passwords) {
		return nil, fmt.Errorf("%s has no users: if that is meant, RELOAD", c.AuthFile)
	}
	return next, nil
}

// Found returns a copy of c that no longer does without these files.
func (c *Config) Found(files ...string) *Config {
	next := *c
	for _, file := range files {
		next.unreadable = slices.DeleteFunc(slices.Clone(next.unreadable), func(name string) bool { return name == file })
		next.parseWarnings = slices.DeleteFunc(slices.Clone(next.parseWarnings), func(warning string) bool {
			return strings.Contains(warning, cannotRead(file))
		})
	}
	return &next
}
