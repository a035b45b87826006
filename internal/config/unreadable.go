package config

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"pooler/internal/process/filewatch"
)

// PgBouncer starts before the files that its .ini names have been written, and deployments rely on that: another
// container writes them, and then asks for a reload. A TOML file must have them all.

// noteUnreadableFiles lets an .ini do without the files that cannot be opened.
func (c *Config) noteUnreadableFiles(running *Config) {
	if c.format != formatINI {
		return
	}
	c.noteAuthFile() // If the file appears from now on, that is a change.
	c.doWithout("auth_file", c.AuthFile, "its users stay as they are until it is found")
	if c.doWithout("resolv_conf", c.ResolvConf, "the system's name servers are asked") {
		c.ResolvConf = ""
	}
	if c.AuthType != AuthHBA {
		return
	}
	c.ruleFileVersions = filewatch.Versions{}
	c.ruleFileVersions.Note(c.AuthHBAFile)
	c.ruleFileVersions.Note(c.AuthIdentFile)
	// A reload must not take away rules that are in force, so it fails instead.
	if running == nil || slices.Contains(running.unreadable, c.AuthHBAFile) {
		c.doWithout("auth_hba_file", c.AuthHBAFile, "every login is rejected until a reload finds it")
	}
	if running == nil || slices.Contains(running.unreadable, c.AuthIdentFile) {
		c.doWithout("auth_ident_file", c.AuthIdentFile, "there are no maps until a reload finds it")
	}
}

// doWithout reports whether the file cannot be opened, and then warns of the consequence.
func (c *Config) doWithout(setting, file, consequence string) bool {
	if file == "" {
		return false
	}
	// Opening a pipe just to try it could end its writer.
	err := unix.Faccessat(unix.AT_FDCWD, file, unix.R_OK, unix.AT_EACCESS)
	if err == nil {
		return false
	}
	c.unreadable = append(c.unreadable, file)
	c.parseWarnings = append(c.parseWarnings, fmt.Sprintf("%s%s%v), so %s", setting, cannotRead(file), err, consequence))
	return true
}

func cannotRead(file string) string { return ": cannot read " + file + " (" }

// OrEmpty returns the name of a file, or that of an empty one if an .ini does without it.
func (c *Config) OrEmpty(file string) string {
	if slices.Contains(c.unreadable, file) {
		return os.DevNull
	}
	return file
}

// WatchAbsentRules makes versions follow the HBA and ident files that an .ini does without, and not their stand-in.
func (c *Config) WatchAbsentRules(versions filewatch.Versions) {
	delete(versions, os.DevNull)
	for _, file := range c.unreadable {
		if version, ok := c.ruleFileVersions[file]; ok {
			versions[file] = version
		}
	}
}

// loadPasswords reads the auth file. As in PgBouncer, a reload that cannot do so keeps the users that are known.
func (c *Config) loadPasswords(running *Config) error {
	if !slices.Contains(c.unreadable, c.AuthFile) {
		return c.readAuthFile()
	}
	c.Passwords = map[string]string{}
	if running != nil {
		c.Passwords = running.Passwords
	}
	return nil
}
