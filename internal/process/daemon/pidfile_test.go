package daemon

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPidfileIsTakenOnlyFromAProcessThatHasGone(t *testing.T) {
	own := fmt.Sprintln(os.Getpid())
	for text, refusal := range map[string]string{
		fmt.Sprint(math.MaxInt32, "\r\n"): "",
		own:                               "",
		fmt.Sprintln(os.Getppid()):        "still running",
		"":                                "holds no process ID",
		"-1\n":                            "holds no process ID",
		"[databases]\n":                   "holds no process ID",
	} {
		path := filepath.Join(t.TempDir(), "pid")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := Pidfile(path).Claim()
		claimed, _ := os.ReadFile(path)
		if err := Pidfile(path).Release(); err != nil {
			t.Fatal(err)
		}
		left, gone := os.ReadFile(path)
		if refusal == "" && (err != nil || string(claimed) != own || gone == nil) {
			t.Errorf("%q: got %v, then the file held %q, and after release %q", text, err, claimed, left)
		}
		if refusal != "" && (!strings.Contains(fmt.Sprint(err), refusal) || gone != nil || string(left) != text) {
			t.Errorf("%q: got %v and left %q (%v), want %q and the file untouched", text, err, left, gone, refusal)
		}
	}
}
