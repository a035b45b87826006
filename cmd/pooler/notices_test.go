package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// noticesOf runs scripts/notices on a program that links one library in, and requires another that it does not use.
func noticesOf(t *testing.T, libraryFiles map[string]string) (string, error) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "with space")
	files := map[string]string{
		"go.mod":               "module program\ngo 1.26\nrequire (\nlib.test v1.2.3\nunused.test v1.0.0\n)\nreplace lib.test => ./lib\nreplace unused.test => ./unused\n",
		"main.go":              "package main\nimport _ \"lib.test/copied/part\"\nimport _ \"net\"\nfunc main() {}\n",
		"lib/go.mod":           "module lib.test\n",
		"unused/go.mod":        "module unused.test\n",
		"lib/copied/part/p.go": "package part\n",
	}
	for name, text := range libraryFiles {
		files["lib/"+name] = text
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	script, err := filepath.Abs("../../scripts/notices")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), script, ".")
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestNoticesHaveGoAndEachLibraryThatIsLinkedIn(t *testing.T) {
	got, err := noticesOf(t, map[string]string{"LICENSE.txt": "its terms", "NOTICE": "its notice", "copied/COPYING": "the copy's terms"})
	if err != nil {
		t.Fatalf("%v: %s", err, got)
	}
	for _, want := range []string{"==== Go go1.", "The Go Authors", "lib.test v1.2.3: LICENSE.txt", "its terms", "its notice", "the copy's terms"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
	if strings.Contains(got, ": /") {
		t.Errorf("a path of this machine is in:\n%s", got)
	}
}

func TestNoticesFailForALibraryWithNoLicence(t *testing.T) {
	got, err := noticesOf(t, map[string]string{"NOTICE": "no terms", "LICENSE": "", "license.go": "package lib\n"})
	if err == nil || !strings.Contains(got, "lib.test v1.2.3 is linked in, but has no licence file") {
		t.Errorf("got %v:\n%s", err, got)
	}
}
