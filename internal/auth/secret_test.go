package auth

import "testing"

func FuzzAStoredSecretHasExactlyOneForm(f *testing.F) {
	const key = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="
	f.Add("SCRAM-SHA-256$4096:c2FsdA==$" + key + ":" + key)
	f.Add("md5" + md5Hex("x"))
	f.Fuzz(func(t *testing.T, text string) {
		s := parseSecret("app", text)
		if s.empty() != (text == "") || s.verifier != nil && (s.password+s.md5 != "" || s.verifier.Iterations < 1) {
			t.Fatalf("%+v", s)
		}
	})
}
