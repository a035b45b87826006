package config

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the settings reference in docs/configuration.md")

func TestReferenceMatchesTheDeclarations(t *testing.T) {
	const (
		page   = "../../docs/configuration.md"
		marker = "<!-- Generated from here on: go test ./internal/config -run Reference -update -->\n"
	)
	current, err := ReadText(page)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(current, marker)
	want := prose + marker + differingDefaults() +
		reference(globalScope()) + reference(databaseScope()) + reference(userScope()) + reference(applicationScope()) + reference(peerScope())
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if current != want {
		t.Error("docs/configuration.md is stale: run go test ./internal/config -run Reference -update")
	}
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func differingDefaults() string {
	var table strings.Builder
	table.WriteString("\n### Defaults that depend on the format\n\nThe other tables give TOML's.\n\n| Setting | TOML or URL | `.ini` |\n|---|---|---|\n")
	for _, s := range globalScope().settings {
		if s.def != s.iniDef {
			fmt.Fprintf(&table, "| `%s` | %s | %s |\n", s.name, code(s.def), cmp.Or(code(s.iniDef), "empty"))
		}
	}
	return table.String()
}

func reference[T any](sc scope[T]) string {
	var table strings.Builder
	fmt.Fprintf(&table, "\n### `%s`\n\n| Setting | Type | Default | Meaning |\n|---|---|---|---|\n", sc.section)
	for _, s := range sc.settings {
		if s.needsRestart {
			s.help += " *Restart.*"
		}
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s |\n", s.name, s.typeName, code(s.def), s.help)
	}
	return table.String()
}

func TestExamplesLoad(t *testing.T) {
	t.Chdir("../../configs")
	files, err := filepath.Glob("*.toml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found %q, %v", files, err)
	}
	for _, file := range append(files, "pgbouncer.ini") {
		if _, err := Load(Source{File: file}); err != nil {
			t.Error(err)
		}
	}
}
