package metrics

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
)

var update = flag.Bool("update", false, "rewrite the reference in docs/reference/metrics.md")

const page = "../../../docs/reference/metrics.md"

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := config.ReadText(file)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func reference() string {
	var bounds []string
	for _, bound := range stats.Bounds() {
		bounds = append(bounds, fmt.Sprint(bound.Seconds()))
	}
	text := "\nThe histograms' buckets end at " + strings.Join(bounds, ", ") + " seconds.\n"
	for _, section := range catalog() {
		text += "\n## " + section.title + "\n\n| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n"
		for _, m := range section.metrics {
			text += fmt.Sprintf("| `%s%s` | %s | %s | %s |\n", prefix, m.name, m.kind, strings.Join(m.labels, ", "), m.help)
		}
	}
	return text
}

func TestReferenceMatchesTheCatalog(t *testing.T) {
	const marker = "-run Reference -update -->\n"
	prose, generated, _ := strings.Cut(read(t, page), marker)
	if *update {
		if err := os.WriteFile(page, []byte(prose+marker+reference()), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if generated != reference() {
		t.Error("docs/reference/metrics.md is stale: run go test ./internal/observe/metrics -run Reference -update")
	}
}

func TestRulesDashboardAndManualNameOnlyMetricsAndLabelsThatExist(t *testing.T) {
	known := map[string]metric{}
	for _, section := range catalog() {
		for _, m := range section.metrics {
			known[prefix+m.name] = m
			if m.kind == histogram {
				known[prefix+m.name+"_bucket"] = m
			}
		}
	}
	selector, matcher := regexp.MustCompile(`\b(pooler_\w+)(\{[^}]*\})?`), regexp.MustCompile(`(\w+)(=~|!~|!=|=)\\?"([^"\\]*)`)
	for _, file := range []string{"../../../configs/alerts.yml", "../../../configs/grafana.json", page} {
		uses := selector.FindAllStringSubmatch(read(t, file), -1)
		if len(uses) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, use := range uses {
			m, exists := known[use[1]]
			if !exists {
				t.Errorf("%s: there is no metric %s", file, use[1])
			}
			for _, match := range matcher.FindAllStringSubmatch(use[2], -1) {
				if match[1] != "instance" && !slices.Contains(m.labels, match[1]) {
					t.Errorf("%s: %s has no label %s", file, use[1], match[1])
				}
				for value := range strings.SplitSeq(match[3], "|") {
					if !strings.HasPrefix(value, "$") && !strings.Contains(m.help, "`"+value+"`") {
						t.Errorf("%s: %s has no %s %q", file, use[1], match[1], value)
					}
				}
			}
		}
	}
}
