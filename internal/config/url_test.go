package config

import "testing"

func TestAURLGivesOneDatabaseAndItsUser(t *testing.T) {
	c := mustLoad(t, Source{Environ: []string{"POOLER_URL=postgresql://app:p%40ss+w@[::1]:5433/shop?sslmode=disable"}})
	equal(t, c.Databases, map[string]*Database{"shop": {Name: "shop", DBName: "shop", Hosts: []Host{{"::1", 5433}}, Host: "::1", Port: 5433, ports: []int{5433}, Reads: noRouting}})
	equal(t, c.Passwords, map[string]string{"app": "p@ss+w"})
	equal(t, c.AdminUsers, []string{"app"})
	equal(t, c.AuthType, AuthSCRAM)
}

func TestAURLWithoutPasswordOrDatabaseTrustsAndPassesEveryName(t *testing.T) {
	c := mustLoad(t, Source{URL: "postgres://?user=a+b&host=/run/postgresql"})
	equal(t, c.Databases, map[string]*Database{"*": {Name: "*", Hosts: []Host{{"/run/postgresql", 5432}}, Host: "/run/postgresql", Port: 5432, ports: []int{5432}, Reads: noRouting}})
	equal(t, c.Passwords, map[string]string{"a+b": ""})
	equal(t, c.AuthType, AuthTrust)
}

func TestAWrongURLIsExplainedWithoutItsPassword(t *testing.T) {
	for url, want := range map[string]string{
		"mysql://u:s3cret@db/app":                        "write postgres://",
		"host=db password=s3cret":                        "write postgres://",
		"postgres://u:s3cret/x@db/app":                   "percent-encoded",
		"postgres://u:x@s3cret/y@db/app":                 "percent-encoded",
		"postgres://u:%s3cret@db/app":                    "percent-encoded",
		"postgres://u@db/app?s3cret=1":                   "may only have the parameters",
		"postgres://u:s3cret@db:99999/app":               "its port is not valid",
		"postgres://u:s3cret%00@db/app":                  "its password is not valid",
		"postgres://u@a,b:s3cret/app":                    "write postgres://",
		"postgres://u@a/app?target_session_attrs=s3cret": "its target_session_attrs is not valid",
		"postgres://u:s3cret@db/app?sslmode=s3cret":      "its sslmode is not valid",
	} {
		_, err := Load(Source{URL: url})
		failsWith(t, err, want)
	}
}

func TestAURLTakesAHostListAndTheKindOfHost(t *testing.T) {
	for url, want := range map[string][]Host{
		"postgres://u:p,w@one:5433,[::1],two/app?target_session_attrs=primary":  {{"one", 5433}, {"::1", 5432}, {"two", 5432}},
		"postgres://u@one,two/app?port=7&target_session_attrs=primary":          {{"one", 7}, {"two", 7}},
		"postgres://u@/app?host=one,/run&port=7,8&target_session_attrs=primary": {{"one", 7}, {"/run", 8}},
	} {
		db := mustLoad(t, Source{URL: url}).Databases["app"]
		equal(t, []any{db.Hosts, db.TargetSession}, []any{want, Primary})
	}
}
