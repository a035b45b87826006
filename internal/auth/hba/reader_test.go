package hba

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestAFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	const text = "local all zoë reject\n# comment\nhost all \\\n all ::1/128 md5\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{
		strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), strings.ReplaceAll(text, " ", "\t"),
		"\ufeff" + text, strings.TrimSpace(text), wide,
	} {
		logins{"d|zoë": Reject, "d|ann|::1": MD5}.check(t, files{"hba": saved}.mustLoad(t))
	}
}

func TestIncludesAreReadInPlaceAndBesideTheirFile(t *testing.T) {
	rules := files{
		"hba":            "include sub/first\ninclude_if_exists gone\ninclude_dir \"my dir\"\nlocal all @empty trust\ninclude_if_exists last",
		"sub/first":      "local all eve,@names reject",
		"sub/names":      "# staff\n\nann bob,\n\"c d\" @more",
		"sub/more":       "/^temp",
		"my dir/2.conf":  "local shop,blog all password",
		"my dir/10.conf": "local shop all md5",
		"my dir/.x.conf": "broken",
		"my dir/notes":   "broken",
		"empty":          "",
		"last":           "local all all ldap @options",
		"options":        "ldapserver=one\nldapbasedn=\"a,b\"",
	}.mustLoad(t)
	logins{
		"d|eve": Reject, "d|ann": Reject, "d|bob": Reject, "d|c d": Reject, "d|temp1": Reject,
		"shop|u": MD5, "blog|u": Plain, "d|u": LDAP,
	}.check(t, rules)
	if last := rules.Match(Peer{}); filepath.Base(last.File) != "last" || last.Options["ldapbasedn"] != "a,b" {
		t.Errorf("got %+v", last)
	}
}

func TestAFaultInAnIncludedFileNamesBothPlaces(t *testing.T) {
	files{"hba": "\ninclude inner", "inner": "\n\nlocal all"}.wantRefusal(t, "hba:2: ", "inner:3: ")
	files{"hba": "include_if_exists inner", "inner": "include gone"}.wantRefusal(t, "inner:1: ", "no such file")
	files{"hba": "include_dir gone"}.wantRefusal(t, "hba:1: ", "no such file")
}

func TestRunawayIncludesAreRefused(t *testing.T) {
	files{"hba": "include a", "a": "include ./hba"}.wantRefusal(t, "includes itself")
	files{"hba": "local all @a md5", "a": "@a"}.wantRefusal(t, "includes itself")
	files{"hba": "include_dir .", "a.conf": "include_dir ."}.wantRefusal(t, "includes itself")
	files{"hba": strings.Repeat("include a\n", 17), "a": strings.Repeat("#", 1<<20)}.wantRefusal(t, "16 MiB")

	chain := func(depth, width int) files {
		f := files{"hba": "include 1", fmt.Sprint(depth): ""}
		for i := 1; i < depth; i++ {
			f[fmt.Sprint(i)] = strings.Repeat(fmt.Sprintln("include", i+1), width)
		}
		return f
	}
	chain(maxDepth, 1).mustLoad(t)
	chain(maxDepth+1, 1).wantRefusal(t, "nested")
	chain(maxDepth, 20).wantRefusal(t, "files are included")
}

func TestAFileThatCouldStallTheLoadIsNotOpened(t *testing.T) {
	pipe, huge := filepath.Join(t.TempDir(), "pipe"), filepath.Join(t.TempDir(), "huge")
	for _, err := range []error{syscall.Mkfifo(pipe, 0o600), os.WriteFile(huge, nil, 0o600), os.Truncate(huge, 1<<30)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	files{"hba": `include "` + pipe + `"`}.wantRefusal(t, "not a regular file")
	files{"hba": `include "` + huge + `"`}.wantRefusal(t, "16 MiB")
}
