// Package docs has the manual, and the tests that keep its links and examples working.
package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pooler/internal/config"
)

var (
	codeBlock  = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	link       = regexp.MustCompile(`\]\(([^)]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug  = regexp.MustCompile(`[^a-z0-9_ -]`)
	manualPath = regexp.MustCompile(`docs/[\w/-]+\.md(#[\w-]+)?`)
)

// pages returns the manual's files, after changing to the top of the repository.
func pages(t *testing.T) []string {
	t.Chdir("..")
	found, err := filepath.Glob("docs/*/*.md")
	if err != nil || len(found) == 0 {
		t.Fatalf("found %q, %v", found, err)
	}
	return append(found, "README.md", "CONTRIBUTING.md")
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := config.ReadText(file)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func prose(t *testing.T, page string) string {
	t.Helper()
	return codeBlock.ReplaceAllString(read(t, page), "")
}

// follow checks a path from the top of the repository, with the anchor that GitHub gives a heading.
func follow(t *testing.T, target string) error {
	file, anchor, _ := strings.Cut(target, "#")
	if _, err := os.Stat(file); err != nil || anchor == "" {
		return err
	}
	for _, match := range heading.FindAllStringSubmatch(prose(t, file), -1) {
		slug := notInSlug.ReplaceAllString(strings.ToLower(match[1]), "")
		if strings.ReplaceAll(slug, " ", "-") == anchor {
			return nil
		}
	}
	return fmt.Errorf("%s has no heading for #%s", file, anchor)
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			target := match[1]
			switch {
			case strings.Contains(target, "://"):
				continue
			case strings.HasPrefix(target, "#"):
				target = page + target
			default:
				target = filepath.Join(filepath.Dir(page), target)
			}
			if err := follow(t, target); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

func TestTheReadmeListsEachPageOnce(t *testing.T) {
	all := pages(t)
	_, table, _ := strings.Cut(read(t, "README.md"), "## Documentation")
	for _, page := range all {
		if count := strings.Count(table, "("+page+")"); count != 1 && page != "README.md" {
			t.Errorf("%s is listed %d times", page, count)
		}
	}
}

func TestOtherFilesNameOnlyPagesThatExist(t *testing.T) {
	t.Chdir("..")
	binary := []string{".png", ".test", ".prof"}
	for _, top := range []string{"bench", "cmd", "configs", "deploy", "integration", "internal", "scripts"} {
		err := filepath.WalkDir(top, func(file string, entry os.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() || slices.Contains(binary, filepath.Ext(file)) {
				return err
			}
			text, err := os.ReadFile(file)
			for _, target := range manualPath.FindAll(text, -1) {
				if err := follow(t, string(target)); err != nil {
					t.Errorf("%s: %v", file, err)
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestTOMLExamplesLoad(t *testing.T) {
	for _, page := range pages(t) {
		for _, block := range codeBlock.FindAllStringSubmatch(read(t, page), -1) {
			if block[1] != "toml" {
				continue
			}
			example := block[2]
			if !strings.Contains(example, "[databases.") {
				example += "[databases.shop]\n"
			}
			dir := t.TempDir()
			for name, text := range map[string]string{"pooler.toml": example, "userlist.txt": `"pooler_auth" "secret"`} {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if _, err := config.Load(config.Source{File: filepath.Join(dir, "pooler.toml")}); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
