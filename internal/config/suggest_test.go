package config

import (
	"strings"
	"testing"
)

func TestAMisspellingGetsASuggestionOnlyWhenOneIsClose(t *testing.T) {
	for text, want := range map[string]string{
		"[databases.a]\nmax_replica_lg = 1":    "in [databases.NAME]; did you mean max_replica_lag?",
		"[databases.a]\nhots = 'a'":            "did you mean host?",
		"[databases.a]\nPoolSize = 1":          "did you mean pool_size?",
		"[databases.a]\npool = 1":              `unknown setting "pool" in [databases.NAME]`,
		"[databases.a]\nstandby_delay = 1":     `unknown setting "standby_delay" in [databases.NAME]`,
		"[pooler]\nmax_replica_lag = 1":        "max_replica_lag belongs in [databases.NAME], not in [pooler]",
		"[pooler]\npool_size = 1":              "in [pooler], write default_pool_size",
		"[databases.a]\ndefault_pool_size = 1": "in [databases.NAME], write pool_size",
		"[user.a]":                             "did you mean [users]?",
		"[tenants.a]":                          "the sections are [pooler], [databases], [users], [peers], [applications]",
	} {
		if _, err := Load(Source{File: fileWith(t, text)}); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want it to end in %q", err, want)
		}
	}
	_, err := Load(iniWith(t, "[tenants]"))
	failsWith(t, err, "the sections are [pgbouncer], ")
	_, err = Load(iniWith(t, "[pgbouncer]\ninclude = a.ini"))
	failsWith(t, err, ":2: in an .ini file, write %include FILE")
}

func TestWhatCopyingLeavesInAFileIsNamed(t *testing.T) {
	_, err := Load(Source{File: fileWith(t, "[pooler]\nverbose =\u00a01")})
	failsWith(t, err, ":2: invalid TOML; the line has a no-break space")
	_, err = Load(Source{File: fileWith(t, "```toml\n[pooler]\n```")})
	failsWith(t, err, ":1: remove the ``` lines")
	for line, want := range map[string]string{
		"app = host=db\u00a0port=1":       "no-break space",
		"app\u00a0= host=db":              "no-break space",
		`app = "host=db password=s3cret"`: "no quotes around them all",
	} {
		_, err = Load(iniWith(t, "[pgbouncer]\n[databases]\n"+line))
		failsWith(t, err, want)
	}
}
