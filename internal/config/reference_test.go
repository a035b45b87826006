package config

import (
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
	want := prose + marker + reference(globalScope()) + reference(databaseScope()) + reference(userScope())
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if current != want {
		t.Error("docs/configuration.md is stale: run go test ./internal/config -run Reference -update")
	}
}

func reference[T any](sc scope[T]) string {
	var table strings.Builder
	fmt.Fprintf(&table, "\n### `%s`\n\n| Setting | Type | Default | Meaning |\n|---|---|---|---|\n", sc.section)
	for _, s := range sc.settings {
		if s.def != "" {
			s.def = "`" + s.def + "`"
		}
		if s.needsRestart {
			s.help += " *Restart.*"
		}
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s |\n", s.name, s.typeName, s.def, s.help)
	}
	return table.String()
}

func TestExamplesLoad(t *testing.T) {
	files, err := filepath.Glob("../../configs/*.toml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found %q, %v", files, err)
	}
	for _, file := range files {
		if _, err := Load(Source{File: file}); err != nil {
			t.Error(err)
		}
	}
}
