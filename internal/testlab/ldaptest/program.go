package ldaptest

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
)

// Program returns the path of slapd: the project's own copy if there is one, else the machine's.
func Program() (string, error) {
	module, err := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the project's directory: %w", err)
	}
	for _, name := range []string{
		filepath.Join(filepath.Dir(string(module)), ".tools", "slapd", "slapd"),
		"slapd",
		"/usr/sbin/slapd",
		"/opt/homebrew/opt/openldap/libexec/slapd",
		"/usr/local/opt/openldap/libexec/slapd",
	} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("OpenLDAP's server is not installed: run `make slapd`, or put slapd on the PATH")
}
