package config

import "fmt"

// A place is where something is defined.
type place struct {
	// fileAndLine is set for an .ini.
	fileAndLine string

	// In TOML, the line is that of path. An implicit table has none, and takes that of its first key.
	file           *tomlFile
	path, firstKey []string
}

// String is "file:line". For TOML it parses the file again, so it is only for messages.
func (p place) String() string {
	if p.file == nil {
		return p.fileAndLine
	}
	line := 0
	for depth := len(p.path); line == 0 && depth <= len(p.firstKey); depth++ {
		line = p.file.lineOf(p.firstKey[:depth])
	}
	return fmt.Sprintf("%s:%d", p.file.name, line)
}

// placedError has a place of its own, so the main file's name does not go before it.
type placedError struct{ error }

func (e placedError) Unwrap() error { return e.error }

// DatabaseError puts the place and the name of a database's entry before an error.
func (c *Config) DatabaseError(name string, err error) error {
	return c.atDatabase(name, fmt.Errorf("database %q: %w", name, err))
}

func (c *Config) atDatabase(name string, err error) error {
	at, ok := c.databasePlaces[name]
	if !ok {
		return err
	}
	return placedError{fmt.Errorf("%s: %w", at, err)}
}
