package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestAuthFileFollowsPgBouncersQuoting(t *testing.T) {
	got, err := parseAuthFile("users.txt", `; comment
# comment
"app" "old"

  "say ""hi"""	"a ""b"" \;c" "ignored" too`+"\r\n"+`"empty" ""`+"\r"+`"app", "new"`)
	equal(t, err, nil)
	equal(t, got, map[string]string{"app": "new", `say "hi"`: `a "b" \;c`, "empty": ""})
}

func TestABrokenAuthLineIsNamedButNotQuoted(t *testing.T) {
	for line, want := range map[string]string{
		`app s3cret`:       "the user name is missing",
		`“app” “s3cret”`:   "the user name is missing, or not in straight double quotes",
		`"app" s3cret`:     "the password is missing",
		`"app""s3cret"`:    "the password is missing",
		`"app" "s3cret`:    "the password has no closing quote",
		`"app" "a"s3cret"`: "a double quote inside the password must be written twice",
		`"" "s3cret"`:      "the user name is empty",
		"\"a\x00\" \"pw\"": "found a NUL",
	} {
		_, err := parseAuthFile("users.txt", "\"a\" \"b\"\r\n"+line+"\n\"c\" \"d\"")
		failsWith(t, err, "users.txt:2: "+want)
	}
}

// Whatever parses must parse to the same users once it is written out again.
func FuzzAuthFile(f *testing.F) {
	for _, seed := range []string{`"a" "b"`, `"a""" """" x`, "; c\r\n\"a\" \"\"", `"a" "`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		passwords, err := parseAuthFile("f", text)
		if err != nil {
			return
		}
		var out strings.Builder
		escape := strings.NewReplacer(`"`, `""`).Replace
		for user, password := range passwords {
			fmt.Fprintf(&out, "\"%s\" \"%s\"\n", escape(user), escape(password))
		}
		again, err := parseAuthFile("f", out.String())
		equal(t, err, nil)
		equal(t, again, passwords)
	})
}
