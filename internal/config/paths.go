package config

import (
	"path/filepath"
	"strings"
)

// A baseDir is the absolute directory where one file's relative paths start.
type baseDir string

func (dir baseDir) resolve(path *string) {
	if *path != "" && !filepath.IsAbs(*path) {
		*path = filepath.Join(string(dir), *path)
	}
}

func (dir baseDir) resolveCAFile(path *string) {
	if *path != SystemRoots {
		dir.resolve(path)
	}
}

func (dir baseDir) resolveSettings(s *Settings) {
	for _, path := range []*string{&s.AuthFile, &s.AuthHBAFile, &s.AuthIdentFile, &s.ConfFile, &s.LogFile, &s.PidFile, &s.ResolvConf} {
		dir.resolve(path)
	}
	for _, side := range []*TLS{&s.ClientTLS, &s.ServerTLS} {
		dir.resolve(&side.KeyFile)
		dir.resolve(&side.CertFile)
		dir.resolveCAFile(&side.CAFile)
	}
	if !strings.HasPrefix(s.UnixSocketDir, "@") {
		dir.resolve(&s.UnixSocketDir)
	}
}

func (dir baseDir) resolveDatabase(db *Database) {
	db.Secret.resolvePaths(dir.resolve)
	for _, path := range []*string{db.tls.keyFile, db.tls.certFile} {
		if path != nil {
			dir.resolve(path)
		}
	}
	if db.tls.caFile != nil {
		dir.resolveCAFile(db.tls.caFile)
	}
}

func (dir baseDir) resolveUser(user *User) { user.Secret.resolvePaths(dir.resolve) }

func (dir baseDir) resolveAll(c *Config) {
	dir.resolveSettings(&c.Settings)
	for _, db := range c.Databases {
		dir.resolveDatabase(db)
	}
	for _, user := range c.Users {
		dir.resolveUser(user)
	}
}
