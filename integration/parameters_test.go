package integration

import "testing"

func TestStartupParametersAreTheirClientsDefaults(t *testing.T) {
	scripts := map[string]script{}
	for name, startup := range map[string][]string{
		"parameters":             {"work_mem", "3MB", "app.tenant", "home", "search_path", "south, public"},
		"-c":                     {"options", "-c work_mem=3MB  -capp.tenant=home"},
		"long options":           {"options", "--work-mem=3MB --app.tenant=a=b"},
		"escapes":                {"options", `-c app.tenant=it's\ a\\b -c search_path=south,\ public`},
		"a parameter wins":       {"options", "-c work_mem=2MB -c app.tenant=early -c app.tenant=late", "work_mem", "3MB"},
		"a reported setting":     {"options", "-c TimeZone=America/Lima"},
		"a transaction's option": {"options", `-c default_transaction_isolation=repeatable\ read`},
		"a role":                 {"options", "-c role=app"},
	} {
		scripts[name] = func(s *scriptRun) {
			a, b := s.client(startup...), s.client()
			s.everywhere(showSettings, a, b)
			for _, reset := range [][]string{
				{"RESET work_mem", "SET app.tenant TO DEFAULT", "SET TIME ZONE LOCAL", "RESET ROLE"},
				{"RESET ALL"},
				{"DISCARD ALL"},
			} {
				for _, protocol := range []string{"simple", "extended"} {
					a.query("SET work_mem = '5MB'; SET app.tenant = 'away'; SET TIME ZONE 'Asia/Tokyo'; SET ROLE NONE")
					s.swapBackend()
					s.note("-- %s: %q", protocol, reset)
					for _, sql := range reset {
						protocols()[protocol](a, sql)
					}
					s.everywhere(showSettings, a, b)
				}
			}
		}
	}
	compareAllAs(t, "other", nil, scripts)
}

func TestAResetReachesTheStartupValueAtOnce(t *testing.T) {
	compareAll(t, nil, inBothProtocols(map[string][]string{
		"in a transaction":       {"BEGIN", "RESET work_mem", showSettings, "RESET ALL", showSettings, "COMMIT"},
		"rolled back":            {"BEGIN", "RESET ALL", "ROLLBACK"},
		"within one text":        {"RESET ALL; " + showSettings},
		"before SET TRANSACTION": {"BEGIN", "RESET ALL", "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", showSettings, "COMMIT"},
		"by set_config":          {"SELECT set_config('work_mem', NULL, false) IS NULL"},
	}, func(s *scriptRun, steps func(*client)) {
		a := s.client("work_mem", "3MB", "app.tenant", "home")
		a.query("SET work_mem = '5MB'; SET app.tenant = 'away'")
		steps(a)
		s.everywhere(showSettings, s.client(), a)
	}))
}

func TestABadStartupParameterFailsTheLoginWithPostgreSQLsError(t *testing.T) {
	each(t, map[string][2]string{
		"unknown name":     {"no_such_setting", "1"},
		"bad value":        {"work_mem", "lots"},
		"bad time zone":    {"TimeZone", "Mars/Olympus"},
		"in options":       {"options", "-c work_mem=lots"},
		"without a value":  {"options", "-c work_mem"},
		"for superusers":   {"log_statement", "all"},
		"for the server":   {"shared_buffers", "1GB"},
		"a forbidden role": {"role", "postgres"},
	}, func(t *testing.T, bad [2]string) {
		p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
		want := p.db.direct().with(bad[0], bad[1]).beginLogin().untilClosed().failure()
		for range 2 { // in a new pool, and in one that has served a login
			p.with(bad[0], bad[1]).beginLogin().dies(want.Code, want.Message)
			equal(t, "the next client's work_mem", p.connect().value("SHOW work_mem"), "4MB")
		}
	})
}
