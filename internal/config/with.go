package config

import (
	"fmt"
	"strings"
)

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
