package config

import (
	"strings"
	"testing"
)

func FuzzRequireAuthAllowsExactlyWhatItLists(f *testing.F) {
	f.Add("MD5, scram-sha-256")
	f.Add("!none,!password")
	f.Add("!md5,gss")
	f.Fuzz(func(t *testing.T, text string) {
		required, err := requireAuth().parse(text)
		if err != nil {
			return
		}
		text = strings.ToLower(text)
		bans := strings.Contains(text, "!") || required == ""
		for _, method := range []string{"none", "password", "md5", "scram-sha-256"} {
			if required.Allows(method) != (strings.Contains(text, method) != bans) {
				t.Fatalf("%q allows %s: %v", text, method, required.Allows(method))
			}
		}
	})
}
