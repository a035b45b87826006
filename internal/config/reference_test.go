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

var update = flag.Bool("update", false, "rewrite the settings reference in docs/reference/settings.md")

func TestReferenceMatchesTheDeclarations(t *testing.T) {
	const (
		page   = "../../docs/reference/settings.md"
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
		t.Error("docs/reference/settings.md is stale: run go test ./internal/config -run Reference -update")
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
	table.WriteString("\n## Defaults that depend on the format\n\nThe other tables give TOML's.\n\n| Setting | TOML or URL | `.ini` |\n|---|---|---|\n")
	for _, s := range globalScope().settings {
		if s.def != s.iniDef {
			fmt.Fprintf(&table, "| `%s` | %s | %s |\n", s.name, code(s.def), cmp.Or(code(s.iniDef), "empty"))
		}
	}
	return table.String()
}

// topics divides the long table of [pooler]. Each key is the first setting of its topic.
var topics = map[string]string{
	"listen_addr": "Listening", "auth_type": "Logins", "client_tls_sslmode": "TLS", "pool_mode": "Pools",
	"track_session_state": "Sessions", "server_reset_query": "Server connections", "client_idle_timeout": "Timeouts",
	"dns_max_ttl": "Network", "conffile": "Process and logs",
}

// reference gives a section's table. Settings that only override another, or do nothing, are listed after it.
func reference[T any](sc scope[T]) string {
	const header = "\n| Setting | Type | Default | Meaning |\n|---|---|---|---|\n"
	var page strings.Builder
	fmt.Fprintf(&page, "\n## `%s`\n", sc.section)
	global := sc.section == globalScope().section
	if !global {
		page.WriteString(header)
	}
	var remarks []string
	names := map[string][]string{}
	for _, s := range sc.settings {
		if topic := topics[s.name]; global && topic != "" {
			page.WriteString("\n### " + topic + "\n" + header)
		}
		if strings.HasPrefix(s.help, "Overrides ") || strings.HasPrefix(s.help, "No effect") {
			if names[s.help] == nil {
				remarks = append(remarks, s.help)
			}
			names[s.help] = append(names[s.help], code(s.name))
			continue
		}
		if s.needsRestart {
			s.help += " *Restart.*"
		}
		fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n", s.name, s.typeName, code(s.def), s.help)
	}
	if len(remarks) > 0 {
		page.WriteString("\n")
	}
	for _, remark := range remarks {
		fmt.Fprintf(&page, "- %s: %s\n", strings.Join(names[remark], ", "), remark)
	}
	return page.String()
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
