package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestBashCompletesCommandsFlagsAndFiles(t *testing.T) {
	var script strings.Builder
	dir := t.TempDir()
	if err := writeCompletion(&script, "bash"); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "my pooler.toml"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	const press = `COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
		_pooler pooler "${@: -1}" "${@: -2:1}"
		IFS='|'; echo "${COMPREPLY[*]}"`
	for typed, want := range map[string]string{
		"pooler co":          "convert|completion",
		"pooler --ver":       "--verbose|--version",
		"pooler check m":     "my pooler.toml",
		"pooler --url ":      "",
		"pooler completion ": "bash|fish|zsh",
	} {
		bash := exec.CommandContext(t.Context(), "bash", append([]string{"-c", script.String() + press, "bash"}, strings.Split(typed, " ")...)...)
		bash.Dir = dir
		if got, err := bash.CombinedOutput(); err != nil || string(got) != want+"\n" {
			t.Errorf("%q: got %q, %v; want %q", typed, got, err, want)
		}
	}
}
