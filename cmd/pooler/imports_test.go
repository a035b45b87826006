package main

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestEachPackageImportsOnlyThoseBeforeIt(t *testing.T) {
	order := strings.Fields(`
		proto panics wait memory filewatch config stats charset settings sqlscan normalize queries tracing classify prepared queue pool catalog connstate session advice
		scram hba ldap auth tlsconfig netio logging listen daemon descriptors backend notify topology wal budget instance upstream registry diagnostics
		admin cancelkey takeover login unpooled tlsrelay relay inspect metrics web proxy
		certtest pgtest ldaptest nettest`)
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.Name}} {{join .Imports " "}}`, "pooler/internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		names := strings.Fields(line)
		place := slices.Index(order, names[0])
		if place < 0 {
			t.Errorf("package %s has no place in the order", names[0])
			continue
		}
		for _, imported := range names[1:] {
			name := path.Base(imported)
			if strings.HasPrefix(imported, "pooler/internal/") && !slices.Contains(order[:place], name) {
				t.Errorf("%s imports %s, which comes after it", names[0], name)
			}
		}
	}
}
