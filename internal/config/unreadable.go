package config

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// PgBouncer starts before the files that its .ini names have been written, and deployments rely on that: another
// container writes them, and then asks for a reload. A TOML file must have them all.

// noteUnreadableFiles lets an .ini do without the files that cannot be opened.
func (c *Config) noteUnreadableFiles(running *Config) {
	if c.format != formatINI {
		return
	}
	c.doWithout("auth_file", c.AuthFile, "its users stay as they are until a reload finds it")
	if c.doWithout("resolv_conf", c.ResolvConf, "the system's name servers are asked") {
		c.ResolvConf = ""
	}
	if c.AuthType != AuthHBA {
		return
	}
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
	c.parseWarnings = append(c.parseWarnings, fmt.Sprintf("%s: cannot read %s (%v), so %s", setting, file, err, consequence))
	return true
}

// OrEmpty returns the name of a file, or that of an empty one if an .ini does without it.
func (c *Config) OrEmpty(file string) string {
	if slices.Contains(c.unreadable, file) {
		return os.DevNull
	}
	return file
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
