package config

import (
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
)

func blank(of format) *Config {
	return &Config{
		Settings: *globalScope().defaultsIn(of), Databases: map[string]*Database{}, Users: map[string]*User{}, Peers: map[int]*Peer{},
		Applications: map[string]*Application{}, databasePlaces: map[string]place{},
	}
}

func FuzzAConnectionStringSurvivesQuoting(f *testing.F) {
	f.Add("host=db port = 5432\tpassword='it''s ',user=''")
	f.Fuzz(func(t *testing.T, text string) {
		pairs, err := parsePairs(text)
		if err != nil {
			return
		}
		var quoted []string
		for _, p := range pairs {
			quoted = append(quoted, p.key+"='"+strings.ReplaceAll(p.value, "'", "''")+"'")
		}
		again, err := parsePairs(strings.Join(quoted, " "))
		if err != nil || !slices.Equal(again, pairs) {
			t.Fatalf("%q came back as %q, %v", pairs, again, err)
		}
	})
}

func FuzzAURLGivesOneLoginOrAnErrorThatQuotesNothing(f *testing.F) {
	f.Add("postgresql://app:s3cret@[::1]:5433,db/shop?sslmode=disable&target_session_attrs=primary")
	f.Add("postgres://?user=a+b&host=/run/postgresql&password=s3cret")
	f.Fuzz(func(t *testing.T, text string) {
		c := blank(formatTOML)
		if err := c.readURL(text); err != nil {
			if strings.Contains(err.Error(), "s3cret") {
				t.Fatal(err)
			}
			return
		}
		if user, db := c.URLLogin(); user == "" || len(db.Hosts) == 0 {
			t.Fatalf("user %q at %v", user, db.Hosts)
		}
	})
}

func FuzzAnEncodedPasswordComesOutOfAURLUnchanged(f *testing.F) {
	f.Add("p@ss/+,?#% :")
	f.Fuzz(func(t *testing.T, password string) {
		parts, err := parseURL("postgres://" + url.UserPassword("app", password).String() + "@a,b:1/shop")
		if err != nil || parts["password"] != password || parts["host"] != "a,b" {
			t.Fatalf("%q, %v", parts, err)
		}
	})
}

func FuzzATOMLErrorNamesItsFile(f *testing.F) {
	example, err := os.ReadFile("../../configs/pooler.toml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(example))
	f.Add("pooler = {query_timeout = '5ms', admin_users = ['a']}\r\n[[databases.x]]\nport = [1, 2]\n[peers.1]\n[users]\na.pool_size = 1.5")
	const file = "a.toml"
	f.Fuzz(func(t *testing.T, text string) {
		sections, _ := (&tomlFile{file, text}).parse()
		if slices.ContainsFunc(sections, func(n node) bool { return n.key == includeKey }) {
			return // The input never chooses a file to open.
		}
		if err := blank(formatTOML).readTOML(file, text, "/", nil); err != nil && !strings.HasPrefix(err.Error(), file+":") {
			t.Fatalf("no place in %q", err)
		}
	})
}

func FuzzAVariablesErrorNamesIt(f *testing.F) {
	names := globalScope().names()
	for i := range names {
		f.Add(uint8(i), "1")
	}
	f.Fuzz(func(t *testing.T, index uint8, value string) {
		variable := variablePrefix + strings.ToUpper(names[int(index)%len(names)])
		if err := blank(formatTOML).readVariables(map[string]string{variable: value}); err != nil && !strings.HasPrefix(err.Error(), variable) {
			t.Fatal(err)
		}
	})
}
