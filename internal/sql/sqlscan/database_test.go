package sqlscan

import "testing"

func TestACommandNamesTheDatabaseThatItNeedsAlone(t *testing.T) {
	for sql, want := range map[string]string{
		"DROP DATABASE Shop":                                  "shop",
		`drop database if exists "Shop" with (force);`:        "Shop",
		"CREATE DATABASE twin":                                "template1",
		"CREATE DATABASE template TEMPLATE DEFAULT":           "template1",
		"CREATE DATABASE twin WITH OWNER ann TEMPLATE = shop": "shop",
		"CREATE DATABASE twin TEMPLATE 'Shop' OWNER ann":      "Shop",
		"SELECT 1; ALTER DATABASE shop RENAME TO store":       "shop",
		"ALTER DATABASE shop SET TABLESPACE fast":             "shop",
		"ALTER DATABASE shop SET work_mem = 64":               "",
		"DROP TABLE database":                                 "",
		"SELECT 'DROP DATABASE shop'":                         "",
		"DROP DATABASE":                                       "",
	} {
		var got string
		for _, op := range Scan([]byte(sql), Options{}).Ops {
			if op.Kind == OpNeedsDatabase {
				got += op.Name
			}
		}
		if got != want {
			t.Errorf("%s needs %q, want %q", sql, got, want)
		}
	}
}
