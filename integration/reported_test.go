package integration

import "testing"

const showReported = `SELECT current_setting('application_name'), timestamptz '2024-03-04 05:06+00', interval '26 hours',
	chr(233), current_setting('standard_conforming_strings'), current_setting('default_transaction_read_only')`

func TestReportedSettingsFollowTheirClient(t *testing.T) {
	compareAll(t, nil, map[string]script{
		"from the startup packet": func(s *scriptRun) {
			s.everywhere(showReported, s.client("application_name", "billing", "TimeZone", "America/Lima"),
				s.client("client_encoding", "LATIN1", "DateStyle", "German, DMY"), s.client())
		},
		"in any spelling": func(s *scriptRun) {
			s.everywhere(showReported, s.client("timezone", "america/lima", "datestyle", "sql", "client_encoding", "utf-8"), s.client())
		},
		"from SET": func(s *scriptRun) {
			a, b := s.client(), s.client()
			a.query("SET TimeZone = 'Asia/Kolkata'", "SET IntervalStyle = iso_8601", "SET client_encoding = LATIN1")
			b.batch(oneShot("SET default_transaction_read_only = on"), oneShot("SET standard_conforming_strings = off"))
			s.everywhere(showReported, a, b, s.client())
		},
		"not from a rolled back or local SET": func(s *scriptRun) {
			a := s.client()
			a.query("BEGIN", "SET TimeZone = 'Asia/Kolkata'", "ROLLBACK", "BEGIN", "SET LOCAL application_name = brief", "COMMIT")
			s.everywhere(showReported, a, s.client())
		},
		"with quotes and backslashes as text": func(s *scriptRun) {
			s.everywhere(showReported, s.client("application_name", `it's \'; SELECT 1/0; -- "$$`), s.client())
		},
		"without leaving a trace in the unnamed statement": func(s *scriptRun) {
			a, b := s.client("application_name", "first"), s.client("application_name", "second")
			a.batch(parse("", showReported))
			b.query(showReported)
			a.batch(run(""))
		},
	})
}
