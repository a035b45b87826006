package ldap

import (
	"testing"

	"pooler/internal/auth/hba"
)

func FuzzAcceptedOptionsNameAServerAndAWayToBind(f *testing.F) {
	f.Add(`ldapurl="ldaps://[::1]:636/dc=a?uid,cn?sub"`)
	f.Add(`ldapurl="ldap://a/dc=a??one?(&(cn=$username)(x=%2a))" ldaptls=1`)
	f.Add(`ldapserver="a b:1" ldapport=389 ldapprefix="cn=" ldapsuffix=",dc=a"`)
	f.Fuzz(func(t *testing.T, text string) {
		options, err := hba.ParseOptions(text)
		if err != nil {
			return
		}
		if d, err := New(options); err == nil && (len(d.servers) == 0 || d.filter != "" && d.prefix+d.suffix != "") {
			t.Fatalf("%+v", d)
		}
	})
}
